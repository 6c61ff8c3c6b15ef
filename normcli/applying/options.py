"""The options of `apply` that decide what is computed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from normcli.applying.predictions import require_inverse
from normcli.options import Unseen, require_choice


@dataclass(frozen=True, kw_only=True)
class ApplyOptions:
    inverse: bool = False
    allow_missing: bool = False
    unseen: Unseen = "error"
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # as `for_predictions` takes them

    def __post_init__(self) -> None:
        require_inverse(self.stand_ins, self.inverse)
        require_choice("unseen", self.unseen, Unseen)
