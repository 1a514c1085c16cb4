"""One stock `generate` call a question."""

import torch


def plain_reply(model, tokenizer, prompt, query):
    inputs = tokenizer.apply_chat_template(
        prompt.messages(query), add_generation_prompt=True, return_tensors="pt"
    )
    with torch.inference_mode():
        output = model.generate(
            **inputs.to(model.device),
            do_sample=False,
            max_new_tokens=prompt.max_tokens,
            stop_strings=prompt.stop,
            tokenizer=tokenizer,
        )
    made = output[0, inputs["input_ids"].shape[1] :]
    return tokenizer.decode(made, skip_special_tokens=True).partition(prompt.stop)[0], len(made)
