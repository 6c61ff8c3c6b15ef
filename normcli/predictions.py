from normcli.applying.predictions import for_predictions, require_inverse

__all__ = ["for_predictions", "require_inverse"]
