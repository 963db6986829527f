"""Times in PyTorch the step that `fedbench bench` calls train_step, and prints JSON lines.

The step is forward, cross-entropy, backward and fused Adam on 16 images of 224 x 224 pixels, which
are already on the device and normalised. This file needs only torch and timm.

Compiling takes far longer than timing, so fill inductor's cache in parallel first:

    train_step_peer.py --device cuda --modes compile --warm-only 8
    train_step_peer.py --device cuda --modes eager compile > peer.jsonl
"""

import argparse
import gc
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import timm
import torch

TIMM_NAMES = {
    "densenet121": "densenet121",
    "densenet169": "densenet169",
    "mobilenetv2": "mobilenetv2_100",
    "xception": "legacy_xception",
    "inceptionv3": "inception_v3",
    "resnet18": "resnet18",
    "resnet50": "resnet50",
    "resnet152v2": "resnetv2_152",
    "vgg16": "vgg16",
}
# One of timm's models for each family that a model file must carry.
FAMILIES = ["resnet50", "efficientnet_b0", "mobilenetv3_large_100", "regnety_008", "convnext_tiny"]
LAYOUTS = {"channels_last": torch.channels_last, "contiguous": torch.contiguous_format}


@dataclass(frozen=True)
class Case:
    device: str
    mode: str
    precision: str
    layout: str
    model: str
    batch: int = 16
    size: int = 224


def create_model(name: str, outputs: int = 2) -> torch.nn.Module:
    """timm's model with fedbench's head, which differs from timm's only in vgg16."""
    if name != "vgg16":
        return timm.create_model(TIMM_NAMES.get(name, name), num_classes=outputs)
    model: Any = timm.create_model("vgg16", num_classes=0, mlp_ratio=1 / 4096)
    model.pre_logits = torch.nn.Identity()
    model.head.fc = torch.nn.Linear(512, outputs)
    return model


def make_step(
    case: Case, create: Callable[[str], torch.nn.Module] = create_model
) -> Callable[[], torch.Tensor]:
    """A function that queues one training step and returns its loss."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # As our kernels do.
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = case.precision != "fp32"
    torch.backends.cuda.matmul.allow_tf32 = case.precision != "fp32"
    layout = LAYOUTS[case.layout]
    with torch.device(case.device):
        model: Any = create(case.model)
        images = torch.randn(case.batch, 3, case.size, case.size).contiguous(memory_format=layout)
        labels = torch.arange(case.batch) % 2
    model.to(memory_format=layout)
    optimiser = torch.optim.Adam(
        model.parameters(), lr=1e-5, fused=True, capturable=case.device == "cuda"
    )
    # This allocates Adam's moments, so that the first step needs as much memory as any other.
    for weights in model.parameters():
        weights.grad = torch.zeros_like(weights)
    optimiser.step()

    def loss_of(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        with torch.autocast(case.device, torch.bfloat16, enabled=case.precision == "bf16"):
            return torch.nn.functional.cross_entropy(model(images), labels)

    forward = loss_of
    if case.mode == "compile":
        forward = torch.compile(loss_of, mode="reduce-overhead", fullgraph=True, dynamic=False)
    elif case.mode == "compile_graph":
        forward = torch.compile(loss_of, fullgraph=True, dynamic=False)

    def step() -> torch.Tensor:
        if case.mode == "compile":
            torch.compiler.cudagraph_mark_step_begin()
        optimiser.zero_grad()
        loss = forward(images, labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return as_one_graph(step) if case.mode.endswith("graph") else step


def as_one_graph(step: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    """Captures the whole step, optimiser included, so that Python does nothing but replay it."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        loss = step()

    # The graph points into tensors that only `step` keeps alive.
    def replay(_owner: object = step) -> torch.Tensor:
        graph.replay()
        return loss

    return replay


def seconds_per_step(step: Callable[[], torch.Tensor], steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps - 1):
        step()
    if not step().isfinite().item():  # This also waits for the GPU.
        raise ArithmeticError("the loss is not finite")
    return (time.perf_counter() - start) / steps


def measure(case: Case, repetitions: int) -> dict[str, object]:
    on_gpu = case.device == "cuda"
    if case.mode.startswith("compile"):
        torch.compiler.reset()
    step = make_step(case)
    seconds_per_step(step, 5 if on_gpu else 2)
    times = [1e3 * seconds_per_step(step, 20 if on_gpu else 1) for _ in range(repetitions)]
    return {
        "milliseconds": statistics.median(times),
        "all_milliseconds": times,
        "hardware": torch.cuda.get_device_name() if on_gpu else "one CPU thread",
        "torch": torch.__version__,
    }


def time_cases(cases: list[Case], repetitions: int) -> bool:
    """Goes on past a failure, and returns whether there was none."""
    torch.set_num_threads(1)
    passed = True
    for case in cases:
        try:
            result = measure(case, repetitions)
        except Exception as error:
            result, passed = {"error": f"{type(error).__name__}: {error}"}, False
        print(json.dumps(asdict(case) | result), flush=True)
        gc.collect()
        torch.cuda.empty_cache()
    return passed


def warm_cache(cases: list[Case], processes: int) -> bool:
    """Runs each compiled case in its own process. They compete, so their times are dropped."""
    workers = max(1, len(os.sched_getaffinity(0)) // processes)
    environment = os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": str(workers)}

    def warm(case: Case) -> bool:
        command = [sys.executable, __file__, "--repetitions=1", f"--device={case.device}"]
        command += [f"--modes={case.mode}", f"--precisions={case.precision}"]
        command += [f"--layouts={case.layout}", f"--models={case.model}"]
        start = time.perf_counter()
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=False)
        outcome = done.stdout.decode() if done.returncode else "warm"
        print(f"{case}: {outcome} after {time.perf_counter() - start:.0f} s", file=sys.stderr)
        return done.returncode == 0

    with ThreadPoolExecutor(processes) as pool:
        return all(list(pool.map(warm, [c for c in cases if c.mode.startswith("compile")])))


def faster_layout(model: str, earlier: Path) -> str:
    rows = map(json.loads, earlier.read_text().splitlines() if earlier.exists() else [])
    times = {
        r["layout"]: r["milliseconds"] for r in rows if r["model"] == model and "error" not in r
    }
    return min(times, key=times.__getitem__) if len(times) == len(LAYOUTS) else "channels_last"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--models", nargs="+", choices=TIMM_NAMES, default=list(TIMM_NAMES))
    parser.add_argument(
        "--precisions", nargs="+", choices=["fp32", "tf32", "bf16"], default=["fp32"]
    )
    parser.add_argument(
        "--modes",
        nargs="+",
        choices=["eager", "eager_graph", "compile", "compile_graph"],
        default=["eager"],
        help='compile: torch.compile(mode="reduce-overhead"), then fused Adam\n'
        "*_graph: the whole step, Adam included, replayed as one CUDA graph",
    )
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=list(LAYOUTS))
    parser.add_argument(
        "--layouts-from",
        type=Path,
        metavar="FILE.jsonl",
        help="only each model's faster layout in this earlier output, or else channels_last",
    )
    parser.add_argument("--repetitions", type=int, default=3)
    parser.add_argument("--warm-only", type=int, nargs="?", const=8, metavar="PROCESSES")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    axes = itertools.product(options.modes, options.precisions, options.models, options.layouts)
    cases = [
        Case(options.device, mode, precision, layout, model)
        for mode, precision, model, layout in axes
        if not options.layouts_from or layout == faster_layout(model, options.layouts_from)
    ]
    if options.warm_only:
        return 0 if warm_cache(cases, options.warm_only) else 1
    return 0 if time_cases(cases, options.repetitions) else 1


if __name__ == "__main__":
    sys.exit(main())
