"""Tiny random models of each supported architecture, with tokenizers of both common kinds."""

import json

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForTokenClassification,
    PreTrainedTokenizerFast,
)

from knowsweep_editing.data.datasets import SAMPLE

_GATED = {"intermediate_size": 48, "num_key_value_heads": 2}
_GEMMA = _GATED | {
    "head_dim": 8,
    "query_pre_attn_scalar": 8,
    "sliding_window": 6,
    "tie_word_embeddings": False,
}
_VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
ARCHITECTURES = {
    "llama": _GATED,
    "mistral": _GATED | {"sliding_window": 6},
    "qwen2": _GATED | {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 2},
    "qwen3": _GATED | {"head_dim": 16},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gpt_neox": {"intermediate_size": 48},
    "gptj": {"rotary_dim": 4},
    "phi3": _GATED,
    "granite": _GATED | {"residual_multiplier": 0.22, "embedding_multiplier": 12.0, "logits_scaling": 0.5},
    "olmo2": _GATED,
    "gemma2": _GEMMA | {"attn_logit_softcapping": 2.0},
    "gemma3_text": _GEMMA,
    "gemma3": _GEMMA,
    "qwen3_moe": _GATED | {"moe_intermediate_size": 16, "num_experts": 4, "num_experts_per_tok": 2},
}
DENSE = [name for name in ARCHITECTURES if name != "qwen3_moe"]
MODULE_MAPS = ["llama", "gpt2", "gpt_neox"]  # separate, transposed and interleaved weights


def tiny_tokenizer(sentencepiece=False, bos=False, eos=False):
    rows = [row for split in ("valid", "test") for row in json.loads((SAMPLE / f"{split}.json").read_text())]
    tokenizer = Tokenizer(models.BPE())
    if sentencepiece:
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        alphabet = ["\n", *map(chr, range(33, 127))]
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder, alphabet = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=420, special_tokens=["<s>", "</s>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(sorted(text for row in rows for text in row.values()), trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> " * bos + "$A" + " </s>" * eos, special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")


def save_tiny_model(model_type, folder, **changes):
    tokenizer = tiny_tokenizer(sentencepiece=model_type == "mistral", bos=model_type in ("llama", "mistral"))
    settings = {
        "vocab_size": len(tokenizer) + 4,
        "hidden_size": 32,
        "num_hidden_layers": 4,
        "num_attention_heads": 4,
        "max_position_embeddings": 128,
        "initializer_range": 0.2,
        "bos_token_id": 0,
        "eos_token_id": 1,
        "pad_token_id": None,
    }
    settings |= ARCHITECTURES.get(model_type, {}) | changes
    if model_type == "gemma3":
        vision = _VISION | {"image_size": 8, "patch_size": 4}
        settings = {
            "text_config": settings,
            "vision_config": vision,
            "mm_tokens_per_image": 4,
            "initializer_range": 0.2,
        }
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **settings))
    if model_type.startswith(("gemma", "olmo")):  # a norm whose gains are all one would hide mistakes
        for name, parameter in model.named_parameters():
            parameter.data += 0.3 * torch.randn_like(parameter) * ("post_feedforward" in name)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_tiny_reader(kind, folder, **changes):
    """A BERT, a BERT that tags words, or a T5."""
    tokenizer = tiny_tokenizer()
    sizes = {"vocab_size": len(tokenizer), "pad_token_id": 0}
    if kind == "t5":
        single, pair = "$A </s>", "$A </s> $B </s>"
        sizes |= {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2, "dropout_rate": 0}
        config = AutoConfig.for_model("t5", decoder_start_token_id=0, eos_token_id=1, **sizes | changes)
    else:
        single, pair = "<s> $A </s>", "<s> $A </s> $B:1 </s>:1"
        sizes |= {
            "hidden_size": 16,
            "intermediate_size": 32,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
        }
        sizes |= {"initializer_range": 0.3, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
        config = AutoConfig.for_model("bert", **sizes | {"max_position_embeddings": 256} | changes)
    backend = tokenizer.backend_tokenizer
    backend.post_processor = processors.TemplateProcessing(single, pair, [("<s>", 0), ("</s>", 1)])
    names = ["input_ids", "attention_mask"] + ["token_type_ids"] * (kind != "t5")
    special = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<s>"}
    PreTrainedTokenizerFast(tokenizer_object=backend, model_input_names=names, **special).save_pretrained(
        folder
    )
    torch.manual_seed(0)
    maker = {"bert": AutoModel, "tagger": AutoModelForTokenClassification, "t5": AutoModelForSeq2SeqLM}[kind]
    maker.from_config(config).save_pretrained(folder)
    return folder


def save_tiny_teacher(folder):
    """With a chat template, room for a briefing, and many ways to end a reply."""
    save_tiny_model(
        "llama", folder, max_position_embeddings=4096, num_hidden_layers=2, eos_token_id=list(range(1, 30))
    )
    turns = "{% for each in messages %}<s>{{ each.role }}: {{ each.content }}</s>{% endfor %}"
    (folder / "chat_template.jinja").write_text(
        turns + "{% if add_generation_prompt %}<s>assistant:{% endif %}"
    )
    return folder
