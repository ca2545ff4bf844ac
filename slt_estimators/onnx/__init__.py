"""Importing this module teaches skl2onnx to export every machine, and a fitted search.

It needs the ``onnx`` extra. Then call ``skl2onnx.to_onnx`` as for any scikit-learn model.
"""

try:
    import skl2onnx  # noqa: F401
except ImportError as error:
    raise ImportError('Export to ONNX needs skl2onnx: install the "onnx" extra.') from error

from ._register import register

register()
del register

__all__: list[str] = []
