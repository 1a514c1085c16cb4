# Where each part of a decoder lives, by the model_type in its config.json.
# `blocks` starts at the model; the other paths start at a block.
llama: &llama
  blocks: model.layers
  attention: self_attn
  mlp: mlp
  weights:
    q: self_attn.q_proj
    k: self_attn.k_proj
    v: self_attn.v_proj
    o: self_attn.o_proj
    up: mlp.up_proj
    down: mlp.down_proj
    gate: mlp.gate_proj
mistral: *llama
qwen2: *llama
qwen3: *llama
gpt2:
  blocks: transformer.h
  layer_count: n_layer
  attention: attn
  mlp: mlp
  weights: {q: attn.c_attn, k: attn.c_attn, v: attn.c_attn, o: attn.c_proj, up: mlp.c_fc, down: mlp.c_proj}
gpt_neox:
  blocks: gpt_neox.layers
  attention: attention
  mlp: mlp
  fused_by_head: true
  weights:
    q: attention.query_key_value
    k: attention.query_key_value
    v: attention.query_key_value
    o: attention.dense
    up: mlp.dense_h_to_4h
    down: mlp.dense_4h_to_h
