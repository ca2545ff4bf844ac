"""The cost model: every threshold that trades one way of computing for another.

None of them changes what is solved, or to what tolerance. Times are nanoseconds on one core.

``benchmarks/thresholds.py`` is how they are measured. It times each *rate* directly, and it halves
and doubles each *swept* threshold on the workload that is named beside it. Read them as
``costs.NAME``, so that the sweep can set them.
"""

# Rates

#: One floating-point operation in a large matrix product.
FLOP = 0.03
#: Reading one number of a long row from memory.
STREAMED_ENTRY = 0.5
#: Copying one number that is picked by its index.
GATHERED_ENTRY = 1.5
#: One kernel value in the compiled core, apart from its features.
COMPILED_ENTRY = 1.1
#: What each dense feature adds to that.
DENSE_FEATURE = 0.042
#: What each stored entry of a sparse row adds to that.
SPARSE_FEATURE = 0.12
#: One kernel value through NumPy, apart from its features.
NUMPY_ENTRY = 10.0
#: What each feature adds to that.
NUMPY_FEATURE = 1.0
#: One value of a precomputed matrix: a few gathered entries, since its rows are rarely cached.
PRECOMPUTED_ENTRY = 5.0
#: The operations that BLAS does in 3 microseconds, which is about one SMO step on 1,000 rows.
FLOPS_PER_SMO_STEP = 1e5

# Pieces of work

#: The least work that repays waking a thread. Swept on "medium".
SHORTEST_PIECE = 3e5
#: The most work between two chances to take Ctrl-C: a tenth of a second, which feels prompt.
LONGEST_PIECE = 1e8
#: BLAS is slow on fewer rows. Swept on "wide".
FEWEST_ROWS_PER_PIECE = 96
#: The side of the tiles on which a kernel in Python is called. Swept on "python kernel".
PYTHON_TILE = 256
#: The columns that a factorisation or a triangular solve takes at a time. Swept on "network".
FACTOR_BLOCK = 256
#: A class pair is worth a thread from this cost of one of its Gram rows. Swept on "classes".
THREADED_PAIR_ROW = 800

# The Gram matrix

#: Sparse rows with a larger share of nonzeros are multiplied as dense ones. Swept on "sparse".
DENSEST_SPARSE = 0.4
#: So are sparse rows of at most this many columns.
NARROWEST_SPARSE = 16
#: Distances come from differences up to this width, and else from inner products. Swept on "large".
WIDEST_DIFFERENCES = 6
#: A kernel that costs less is recomputed faster than fresh memory is filled. Swept on "large".
CHEAP_KERNEL = 4.0
#: A path of solves computes a kernel that costs more at once, and whole. Swept on "path".
REUSED_KERNEL = 3.0
#: From this cost, half of a symmetric block is copied and not computed. Swept on "medium".
MIRRORED_KERNEL = 2.5
#: A row cache up to this order is recycled by the allocator, and always pays. Swept on "medium".
RECYCLED_CACHE_ROWS = 2000
#: Up to this order, a Gram matrix is computed whole and solved as one block. Swept on "small".
WHOLE_GRAM_ROWS = 400
#: It is also computed whole up to this many rows for each feature, since most rows are then support
#: vectors. Swept on "small".
WIDE_ROWS_PER_FEATURE = 2.0
#: For sparse rows it is computed whole up to this order, since their blocks have a high cost for
#: each column. Swept on "sparse".
WHOLE_SPARSE_GRAM_ROWS = 3000
#: The folds of a search share one Gram matrix if its kernel costs more. Swept on "folds".
SHARED_KERNEL = 1.5
#: The same for pairs of classes, which read short runs of it, and those slowly. Swept on "folds".
KERNEL_SHARED_BY_PAIRS = 2.5
#: On centres, a kernel that costs more has its features kept in memory. Swept on "centres".
STORED_FEATURES_KERNEL = 10.0
#: Labels are first predicted in float32 from this much work. Swept on "medium".
LEAST_SCREENED_WORK = 2e6
#: From this many classes on, an SVM predicts from a few of their pairs. Swept on "votes".
TOURNAMENT_CLASSES = 12
#: It does so if a kernel value costs at most this for each class. Beside a costlier kernel, the
#: pairs take next to no time. Swept on "votes".
KERNEL_COST_PER_CLASS = 0.5

# The SVM's working set. Swept on "large".

#: What a round takes beside its kernel values and steps. The smallest block takes as long.
ROUND_OVERHEAD = 4e5
#: The most rows in a working set.
LARGEST_WORKING_SET = 2560
#: A working set has this many rows for each free one. Descent is far quicker if it holds them all.
WORKING_ROWS_PER_FREE_ROW = 1.8
#: Rows are set aside once less than this share of them can still move.
SHRINKING_SHARE = 0.85
#: A Newton step is tried once SMO has taken this many times as long as that step would.
SMO_TIME_PER_NEWTON_TIME = 2.0

# The choice of a solver

#: Up to this many rows, a problem is *small*: the compiled core solves it whole, on one thread.
#: Swept on "classes".
SMALL_PROBLEM_ROWS = 2000
#: From this many rows on, a small problem is solved in float32 and then checked. That makes a fit
#: of 1,900 rows, or of 26 classes, 1.3 to 1.45 times as fast. Swept on "medium".
FLOAT32_PROBLEM_ROWS = 700
#: A problem whose Gram matrix is stored already is small up to this many rows. Swept on "folds".
STORED_PROBLEM_ROWS = 4000
#: For a small problem, the core computes Gram rows one by one if the kernel costs at most this.
#: Swept on "medium".
ROW_BY_ROW_KERNEL = 4.0
#: Class pairs of fewer rows share a whole Gram matrix, even a cheap one. Swept on "classes".
TINY_PROBLEM_ROWS = 64
#: With explicit features, SMO still beats Newton's method up to this many rows. Swept on "linear".
SMO_ROWS = 3000
#: It also does up to this many rows for each feature.
SMO_ROWS_PER_FEATURE = 8
#: Newton's method is tried first only on at most this many features.
NEWTON_FEATURES = 128
#: A float32 factor repays its refinement from this order on. Swept on "network".
FLOAT32_FACTOR_ROWS = 3000
#: With leave-one-out, up to this many alphas each get a Cholesky factor. For more, one reduction of
#: the matrix is faster. Swept on "alphas".
FACTORS_WITH_LEAVE_ONE_OUT = 3
#: The same number without leave-one-out, where a factor has less work to do.
FACTORS_WITHOUT_LEAVE_ONE_OUT = 8
#: Up to this order LAPACK diagonalises, and beyond it we reduce to a band. Swept on "alphas".
DIAGONALISED_ROWS = 1200
