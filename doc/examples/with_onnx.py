"""Export a search that was fitted on a raw table, and run it in onnxruntime."""

import onnxruntime
from skl2onnx import to_onnx
from sklearn.datasets import load_wine

import slt_estimators.onnx  # noqa: F401  (registers the converters)
from slt_estimators import KernelSVC, SRMSearchCV

wine = load_wine(as_frame=True)
X = wine.data.rename(columns=lambda name: name.replace("/", "_"))  # ONNX names are identifiers
X["hue"] = X["hue"].gt(1).map({True: "light", False: "dark"}).astype(object)
y = wine.target_names[wine.target]
search = SRMSearchCV(KernelSVC(kernel="learned", probability=True)).fit(X, y)

exported = to_onnx(search, X[:1]).SerializeToString()

session = onnxruntime.InferenceSession(exported)
labels, probabilities = session.run(None, {name: X[[name]].to_numpy() for name in X})
score = (labels == search.predict(X)).mean()
