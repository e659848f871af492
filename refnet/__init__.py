"""RefNet from Python: load a trained model and ask it for responses.

import refnet
model = refnet.load("log/demo")
print(model.respond(background="...", context=["..."]))
"""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any, List

if TYPE_CHECKING:
    from refnet.api import RefNet, load
    from refnet.responses import Quote, Response, Token
    from refnet.util import UserError

__all__ = ["Quote", "RefNet", "Response", "Token", "UserError", "load"]


class _Package(ModuleType):
    """Imports `api`, and with it TensorFlow, on first use. Python 3.6 has no module-level `__getattr__`."""

    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'refnet' has no attribute {name!r}")
        if name == "UserError":  # so that it can be caught where TensorFlow is missing
            return importlib.import_module("refnet.util").UserError
        importlib.import_module("refnet.backend")  # first, since it says what a Python lacks
        return getattr(importlib.import_module("refnet.api"), name)

    def __dir__(self) -> List[str]:
        return __all__


sys.modules[__name__].__class__ = _Package
