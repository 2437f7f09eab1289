"""Checks what `flatout mix` advises, `run` on several targets, and a tool against its engine."""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from models import find_model
from pictures_on_disk import write_picture
from program_calls import bench, flatout
from tables import print_heading, print_row, ratios


def evidence_of(report: Any, name: str) -> dict[str, float]:
    return next((each["evidence"] for each in report["findings"] if each["id"] == name), {})


def check_contention(folder: Path) -> None:
    print_heading("Model", "Findings", "Best alone", "Together", "Cores divided", "Advice")
    for name in ("resnet50", "det_ultraface_rfb320"):
        report = flatout("mix", find_model(name, folder), "--on", "ort:cpu", "--on", "openvino:cpu")
        evidence = evidence_of(report, "cores-contend")
        rates = [
            f"{evidence.get(key + '_per_second', 0):.1f}"
            for key in ("best_alone", "together", "split")
        ]
        found = ", ".join(f"`{finding['id']}`" for finding in report["findings"])
        print_row(f"`{name}`", found, *rates, "; ".join(report["recipe"]))


def check_deadline(folder: Path) -> None:
    print_heading("20 Hz task", "p99 alone, ms", "Together", "Advised", "Over alone", "Advice")
    for name, target, deadline in [
        ("det_ultraface_rfb320", "ort:cpu", 10),
        ("unet_sedgen", "openvino:cpu", 12),
    ]:
        (folder / "mix.toml").write_text(
            f'[[workload]]\nmodel = "{find_model(name, folder).resolve()}"\non = "{target}"\n'
            f'rate = 20\ndeadline = "{deadline}ms"\n'
            f'[[workload]]\nmodel = "{find_model("resnet50", folder)}"\non = "ort:cpu"\n'
        )
        report = flatout("mix", folder / "mix.toml")
        evidence = evidence_of(report, "deadline-protected") or evidence_of(
            report, "deadline-missed"
        )
        keys = ("alone_p99_ms", "together_p99_ms", "advised_p99_ms", "over_alone")
        figures = (f"{evidence.get(key, 0):.2f}" for key in keys)
        print_row(f"`{name}` on `{target}`", *figures, "; ".join(report["recipe"]))


def check_tool(folder: Path) -> None:
    print_heading("Model", "`benchmark_app:cpu` over `openvino:cpu`, in items a second")
    for name in ("resnet50", "unet_sedgen", "mobilenet_v1_0.75_192_quant"):
        flags = ["--on", "benchmark_app:cpu", "--on", "openvino:cpu", "--budget", "20s"]
        rates = {
            row["target"]: row["items_per_second"]
            for row in bench(find_model(name, folder), *flags)["results"]
        }
        print_row(f"`{name}`", f"{rates['benchmark_app:cpu'] / rates['openvino:cpu']:.3f}")


def check_run(folder: Path) -> None:
    model, image = (
        find_model("oidn_rt_ldr_small", folder),
        write_picture(folder / "in.tif", 4000, 3000),
    )

    def seconds(*targets: str) -> float:
        return float(
            flatout("run", model, image, folder / "out.tif", *(f"--on={each}" for each in targets))[
                "seconds"
            ]
        )

    print_heading("Targets", "The best alone, s", "Both, s", "Both over the best")
    for pair in [
        ("native:cpu", "ort:cpu"),
        ("ort:cpu", "openvino:cpu"),
        ("native:cpu,threads=1", "ort:cpu,threads=1"),
        ("ort:cpu,threads=1", "openvino:cpu,threads=1"),
    ]:
        # The slower one is timed only once, as it may take ten times as long.
        best = min(pair, key=seconds)
        alone, both = zip(*[(seconds(best), seconds(*pair)) for _ in range(5)], strict=True)
        medians = (f"{statistics.median(times):.2f}" for times in (alone, both))
        print_row(f"`{pair[0]}`, `{pair[1]}`", *medians, ratios(both, alone))


def main() -> None:
    parts = {
        "contention": check_contention,
        "deadline": check_deadline,
        "tool": check_tool,
        "run": check_run,
    }
    parser = argparse.ArgumentParser(prog="bench/run mixing", description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    os.environ["FLATOUT_BENCHMARK_APP"] = str(Path(sys.executable).with_name("benchmark_app"))
    with tempfile.TemporaryDirectory() as scratch:
        for name in parser.parse_args().only or parts:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
