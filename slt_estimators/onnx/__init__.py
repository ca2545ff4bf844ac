"""Importing this module teaches skl2onnx to export every estimator of this package.

It needs the ``onnx`` extra. Then call ``skl2onnx.to_onnx`` as for any scikit-learn model.
"""

from ._families import register_families

try:
    import skl2onnx  # noqa: F401
except ImportError as error:
    raise ImportError(
        f'Export to ONNX needs skl2onnx, whose import failed: {error}. The "onnx" extra installs '
        "it, with versions of its dependencies that suit it."
    ) from error

from ._register import register
from ._threshold import register_threshold

register()
register_families()
register_threshold()
del register, register_families, register_threshold

__all__: list[str] = []
