"""The report of `envs list`."""

from ..common.report import Report
from ..common.text import table


class Environments(Report):
    """A line for each framework."""

    def lines(self) -> list[str]:
        rows = []
        for name, entry in self["frameworks"].items():
            if entry["found"]:
                device = "cuda" if entry["cuda"] else "cpu"
                rows.append(
                    [name, entry["version"], device, entry["python"], f"({entry['origin']})"]
                )
            else:
                rows.append([name, "-", "-", entry["problem"].splitlines()[0], ""])
        problems = [
            f"{name} cannot use a GPU: {entry['cuda_problem']}"
            for name, entry in self["frameworks"].items()
            if entry.get("cuda_problem")
        ]
        return [*table(rows, ""), *problems]
