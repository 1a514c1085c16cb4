# Where each part of a decoder lives, by the model_type in its config.json.
# `blocks` starts at the model; the other paths start at a block.
# Roles that share a path are parts of that module's output, in the order listed.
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
granite: *llama
olmo2: *llama
gemma2: *llama
gemma3_text: *llama
gemma3:              # with a vision tower, as in MedGemma
  <<: *llama
  blocks: model.language_model.layers
qwen3_moe:           # its experts have no one matrix that every token passes through
  <<: *llama
  weights: {q: self_attn.q_proj, k: self_attn.k_proj, v: self_attn.v_proj, o: self_attn.o_proj}
phi3:                # Phi-4 too
  <<: *llama
  weights:
    q: self_attn.qkv_proj
    k: self_attn.qkv_proj
    v: self_attn.qkv_proj
    o: self_attn.o_proj
    gate: mlp.gate_up_proj
    up: mlp.gate_up_proj
    down: mlp.down_proj
gpt2:
  blocks: transformer.h
  layer_count: n_layer
  attention: attn
  mlp: mlp
  weights: {q: attn.c_attn, k: attn.c_attn, v: attn.c_attn, o: attn.c_proj, up: mlp.c_fc, down: mlp.c_proj}
gptj:
  blocks: transformer.h
  layer_count: n_layer
  attention: attn
  mlp: mlp
  weights: {q: attn.q_proj, k: attn.k_proj, v: attn.v_proj, o: attn.out_proj, up: mlp.fc_in, down: mlp.fc_out}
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
