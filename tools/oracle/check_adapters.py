"""Has PEFT load the adapters that `runnel finetune` writes for the tiny text models.

Usage: check_adapters.py RUNNEL MODELS
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import peft
import write_adapters as peer

TOLERANCE = 1e-4


def finetune(runnel: str, model: Path, out: Path, *flags: str) -> list[float]:
    command = [runnel, "finetune", str(model), f"--data={model}/chats.jsonl", f"--out={out}"]
    command += [f"--epochs={peer.STEPS}", f"--batch-size={len(peer.CHATS)}", "--json"]
    command += [f"--learning-rate={peer.LEARNING_RATE}", *flags]
    return list(json.loads(subprocess.check_output(command))["losses"])


def load(model: Path, adapter: Path) -> peft.PeftModel:
    base = peer.load_model(model)
    # PEFT only warns of missing weights, or of a wrong fan_in_fan_out.
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        return peft.PeftModel.from_pretrained(base, adapter)


def errors_of(runnel: str, folder: Path, name: str, work: Path) -> dict[str, float]:
    batch = peer.batch_of(folder)
    ids = batch["input_ids"]
    theirs = peer.new_adapter(peer.load_model(folder), name, work / "initial")
    expected = peer.train(theirs, batch)
    losses = finetune(runnel, folder, work / "continued", f"--adapter={work}/initial")
    logits = peer.last_logits(load(folder, work / "continued"), ids)

    # A step's loss is that of the adapter which the step before wrote.
    finetune(runnel, folder, work / "fresh", "--stop-at-step=2")
    loss = load(folder, work / "fresh")(**batch).loss.item()
    return {
        "losses": max(abs(a - b) for a, b in zip(losses, expected, strict=True)),
        "logits": (logits - peer.last_logits(theirs, ids)).abs().max().item(),
        "loss of a new adapter": abs(finetune(runnel, folder, work / "fresh")[0] - loss),
    }


def main() -> int:
    runnel, models = sys.argv[1], Path(sys.argv[2])
    failures = 0
    for name in peer.ADAPTERS:
        with tempfile.TemporaryDirectory() as work:
            folder = peer.copy_model(models, name, Path(work))
            for what, error in errors_of(runnel, folder, name, Path(work)).items():
                passed = error < TOLERANCE
                failures += not passed
                print(f"{'PASSED' if passed else 'FAILED'}: {name}, {what}, off by {error:.1e}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
