"""One measure beside its baseline, as a row of a Markdown table."""

from dataclasses import dataclass

_SCALES = {"ms": 1e3, "MB": 1e-6, "% CPU": 100, "B/s": 1, "B": 1, "tokens": 1}
_ROW = "| {} | {} | {} | {} | {} |"
HEADINGS = "| Measure | routedeck | Baseline | Ratio | Target |\n|---|--:|---|--:|---|"


@dataclass(frozen=True)
class Skipped:
    name: str
    why: str

    def line(self, *, judged=True):
        return _ROW.format(self.name, "skipped", self.why, "", "")


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    value: float
    """In seconds, bytes, tokens, cores or bytes a second, as is the baseline."""
    baseline: float
    against: str
    most_ratio: float | None = None
    most: float | None = None

    def line(self, *, judged=True):
        ratio = f"{self.value / self.baseline:.2f}×" if self.baseline else ""
        baseline = f"{self.against} {self._shown(self.baseline)}"
        target = self._target() if judged else ""
        return _ROW.format(self.name, self._shown(self.value), baseline, ratio, target)

    def _shown(self, value):
        scaled = value * _SCALES[self.unit]
        return f"{scaled:,.{int(0 < scaled < 100)}f} {self.unit}"

    def _target(self):
        if self.most_ratio is not None:
            target, limit = f"{self.most_ratio}×", self.most_ratio * self.baseline
        elif self.most is not None:
            target, limit = self._shown(self.most), self.most
        else:
            return ""
        return f"≤ {target}: {'met' if self.value <= limit else 'missed'}"
