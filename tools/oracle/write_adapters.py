"""Writes adapters that PEFT made for the tiny text models, with its logits, and how it trains them.

Usage: write_adapters.py MODELS FOLDER
"""

import json
import math
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from safetensors.torch import save_file

# The tag tells `transformers` what to score. Runnel finds that out without it.
TEMPLATE = (
    "{% for m in messages %}{{ m.role[0] }} {% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}[SEP]{% endgeneration %}"
    "{% else %}{{ m.content }}[SEP]{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}a {% endif %}"
)
# With more scored tokens than get their logits at once.
CHATS = [
    ["hi", "hello."],
    ["cat", "dog", "one", "two."],
    ["z", "the quick brown fox."],
    ["y", "jumps over the lazy"],
    ["x", "dog and runs away."],
    ["w", "pack my box with five"],
    ["v", "dozen liquor jugs."],
    ["u", "sphinx of black quartz"],
    ["t", "judge my vow."],
]
STEPS = 4
LEARNING_RATE = 0.01
ADAPTERS: dict[str, dict[str, Any]] = {
    "gpt2": {"r": 2, "lora_alpha": 6, "target_modules": "all-linear", "fan_in_fan_out": True},
    "llama": {"r": 3, "lora_alpha": 2, "target_modules": r".*\.[qv]_proj|.*mlp.down_proj"},
    "qwen2": {"r": 2, "target_modules": ["k_proj", "up_proj"], "layers_to_transform": [1]},
}
ADAPTERS["llama"]["use_rslora"] = True


def write_inputs(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    (folder / "chats.jsonl").write_text("".join(json.dumps(chat) + "\n" for chat in chats()))


def chats() -> list[dict[str, Any]]:
    roles = ["user", "assistant"]
    return [
        {"messages": [{"role": roles[i % 2], "content": text} for i, text in enumerate(texts)]}
        for texts in CHATS
    ]


def copy_model(models: Path, name: str, work: Path) -> Path:
    """With the tokenizer and the inputs, and with no dropout."""
    folder = Path(shutil.copytree(models / name, work / name))
    shutil.copy(models / "tokenizer.json", folder)
    write_inputs(folder)
    config = json.loads((folder / "config.json").read_text())
    config |= {key: 0 for key in config if key.endswith("_pdrop")}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def load_model(folder: Path) -> transformers.PreTrainedModel:
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def batch_of(folder: Path) -> dict[str, Any]:
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), pad_token="[PAD]", chat_template=TEMPLATE
    )
    batch = tokenizer.apply_chat_template(
        [chat["messages"] for chat in chats()],
        padding=True,
        return_tensors="pt",
        return_dict=True,
        return_assistant_tokens_mask=True,
    )
    ids = batch["input_ids"]
    labels = ids.masked_fill(batch["assistant_masks"] == 0, -100)
    return {"input_ids": ids, "attention_mask": batch["attention_mask"], "labels": labels}


def new_adapter(model: transformers.PreTrainedModel, name: str, folder: Path) -> peft.PeftModel:
    """B is random too, so that the adapter changes the answers."""
    torch.manual_seed(0)
    config = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, **ADAPTERS[name])
    model.name_or_path = name
    adapted = peft.get_peft_model(model, config)
    adapted.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()
    return adapted


def train(model: peft.PeftModel, batch: dict[str, Any]) -> list[float]:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    adam = torch.optim.Adam(weights)
    losses = []
    for step in range(STEPS):
        # Runnel's Adam adds epsilon before the bias correction, as TensorFlow's does.
        epsilon = 1e-8 / math.sqrt(1 - 0.999 ** (step + 1))
        adam.param_groups[0].update(lr=LEARNING_RATE * (1 - step / STEPS), eps=epsilon)
        loss = model(**batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        adam.step()
        adam.zero_grad()
        losses.append(loss.item())
    return losses


def last_logits(model: peft.PeftModel, ids: torch.Tensor) -> torch.Tensor:
    with torch.no_grad():
        return model(ids).logits[:, -1].clone()


def main() -> None:
    models, root = Path(sys.argv[1]), Path(sys.argv[2])
    write_inputs(root)
    for name in ADAPTERS:
        with tempfile.TemporaryDirectory() as work:
            folder = copy_model(models, name, Path(work))
            model = new_adapter(load_model(folder), name, root / name)
            batch = batch_of(folder)
            ids = batch["input_ids"][1:2, :12].clone()
            answers = {"input_ids": ids, "logits": last_logits(model, ids)}
            answers["losses"] = torch.tensor(train(model, batch), dtype=torch.float64)
            answers["trained_logits"] = last_logits(model, ids)
            save_file(answers, root / name / "answers.safetensors")


if __name__ == "__main__":
    main()
