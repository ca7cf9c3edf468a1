"""Radio levels as the codes of TS 38.133."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Scale(NamedTuple):
    step_db: float
    zero_code: int
    """The code whose range starts at 0 dB or dBm."""
    top_code: int

    def to_codes(self, levels: NDArray[Any]) -> Any:
        """Nested lists of codes, with None for NaN."""
        codes = np.clip(np.floor(levels / self.step_db) + self.zero_code, 0, self.top_code)
        return np.ma.masked_array(np.nan_to_num(codes).astype(int), np.isnan(levels)).tolist()

    def from_code(self, code: int | float | None) -> float:
        """The middle of the code's range. A real or a negative number is no code, but the level itself."""
        if code is None:
            return np.nan
        if isinstance(code, int) and 0 <= code <= 127:
            return (code - self.zero_code + 0.5) * self.step_db
        return float(code) if abs(code) < 200 else np.nan


RSRP = Scale(1.0, 157, 126)
RSRQ = Scale(0.5, 87, 127)
SINR = Scale(0.5, 47, 127)
