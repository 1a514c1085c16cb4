import json
import shutil
import socket
from dataclasses import replace

import httpx2
import huggingface_hub as hub
import pytest
import torch
import yaml
from transformers import AutoModelForCausalLM

from knowsweep.errors import InputError
from knowsweep.models.backbone import Backbone
from knowsweep.models.checkpoints import locate
from knowsweep.models.files import BackboneSettings
from knowsweep.models.packing import KeyValues, Pack
from knowsweep.presets import CONF
from tests.pretend_gpus import pretend_gpus
from tests.tiny import save_tiny_model

ROWS = [list(range(5, 20)), [7], list(range(30, 39))]


def load(folder, **settings):
    return Backbone(locate(BackboneSettings(path=str(folder), **settings)))


def stock_logits(folder, rows=ROWS):
    model = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    return [model(torch.tensor([row])).logits[0].detach() for row in rows]


def own_map(folder, model_type, **changes):
    llama = yaml.safe_load((CONF / "architectures.yaml").read_text())["llama"]
    (folder / "map.yaml").write_text(yaml.safe_dump({model_type: llama | changes}))
    return folder / "map.yaml"


def test_packed_rows_give_the_stock_logits_and_continue_from_their_past(any_folder, monkeypatch):
    backbone, past, expected = load(any_folder), KeyValues(15), stock_logits(any_folder)
    for long_row in (1, 100):  # row by row, then side by side
        monkeypatch.setattr("knowsweep.models.packing._LONG_ROW", long_row)
        logits = backbone.logits(Pack(ROWS, backbone.device), torch.arange(25))
        torch.testing.assert_close(logits.cpu(), torch.cat(expected), atol=1e-4, rtol=0)

    backbone.logits(Pack([ROWS[0][:11], ROWS[2][:2]], backbone.device, past=past), torch.tensor([0]))
    pack = Pack([ROWS[2][2:], ROWS[0][11:]], backbone.device, [2, 11], past, borrow=[1, 0])
    logits = backbone.logits(pack, torch.arange(11))
    torch.testing.assert_close(
        logits.cpu(), torch.cat([expected[2][2:], expected[0][11:]]), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("caches", [False, True])
def test_rows_of_one_kind_compute_their_common_prefix_once(any_folder, caches):
    backbone, long, past = load(any_folder), ROWS[0], KeyValues(16) if caches else None
    rows = [long, [*long[:9], 3, 4], long, long, [*long[:9], 3, 4, 2], ROWS[2]]
    pack = Pack.sharing_prefixes(rows, backbone.device, "aabaaa", [1, 1, 1, 4, 1, 1], past)
    assert (pack.ends - pack.firsts).tolist() == [15, 2, 15, 4, 1, 9]
    logits = backbone.logits(pack, pack.ends - 1)
    if caches:
        onward = Pack([[8]] * 6, backbone.device, list(map(len, rows)), past)
        logits, rows = backbone.logits(onward, torch.arange(6)), [[*row, 8] for row in rows]
    expected = [each[-1] for each in stock_logits(any_folder, rows)]
    torch.testing.assert_close(logits.cpu(), torch.stack(expected), atol=1e-4, rtol=0)


def test_a_yaml_file_adds_an_architecture(tmp_path):
    folder = save_tiny_model("olmo", tmp_path / "model", intermediate_size=48)
    with pytest.raises(InputError, match=r"No module map for model_type 'olmo'.*backbone\.architectures"):
        load(folder)
    with pytest.raises(InputError, match="does not fit"):
        load(folder, architectures=own_map(tmp_path, "olmo", blocks="model.h"))
    backbone = load(folder, architectures=own_map(tmp_path, "olmo"))
    logits = backbone.logits(Pack(ROWS, backbone.device), torch.arange(25))
    torch.testing.assert_close(logits.cpu(), torch.cat(stock_logits(folder)), atol=1e-4, rtol=0)


def test_a_model_that_would_leak_between_rows_is_refused(tmp_path):
    folder = save_tiny_model(
        "lfm2", tmp_path / "model", num_key_value_heads=2, full_attn_idxs=[1], intermediate_size=48
    )
    with pytest.raises(InputError, match="cannot be stacked"):
        load(folder, architectures=own_map(tmp_path, "lfm2"))


def changed_config(folder, copy, **changes):
    shutil.copytree(folder, copy)
    (copy / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))
    return copy


@pytest.mark.parametrize(
    ("quantised", "name"),
    [
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, "4-bit bitsandbytes"),
        ({"quant_method": "bitsandbytes", "load_in_8bit": True}, "8-bit bitsandbytes"),
        ({"quant_method": "gptq", "bits": 4}, "4-bit gptq"),
        ({"quant_method": "fp8"}, "fp8"),
    ],
)
def test_quantised_weights_are_refused_by_name_before_loading(llama, tmp_path, quantised, name):
    folder = changed_config(llama, tmp_path / "copy", quantization_config=quantised)
    with pytest.raises(InputError, match=f"holds {name} weights"):
        locate(BackboneSettings(path=str(folder)))
    with pytest.raises(InputError, match="dtype=nf4: Quantised"):
        BackboneSettings.parse({"path": "x", "dtype": "nf4"})


def test_no_kernel_comes_from_the_hub(llama, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_kernel", lambda *_, **__: 1 / 0)
    monkeypatch.setattr("transformers.modeling_utils.kernelize", lambda *_, **__: 1 / 0)
    folder = changed_config(llama, tmp_path / "copy", attn_implementation="kernels-community/flash-attn2")
    with pretend_gpus(1):
        backbone = load(folder)
    backbone.use_stock_attention()
    assert backbone.config._attn_implementation == "sdpa" and not torch.backends.cuda.cudnn_sdp_enabled()


def test_the_budget_is_what_the_fullest_gpu_has_free(llama):
    with pretend_gpus(2, capacity=4_000_000_000):
        taken = torch.empty(2_500_000_000, dtype=torch.uint8, device="cuda:1")
        assert load(llama, gpus=2).budget.total == pytest.approx(0.8 * (4e9 - taken.nbytes), rel=0.01)


def test_a_second_copy_of_the_weights_is_not_counted(llama, tmp_path):
    copy = shutil.copytree(llama, tmp_path / "copy")
    shutil.copy(copy / "model.safetensors", copy / "consolidated.safetensors")
    single, doubled = (locate(BackboneSettings(path=str(each))) for each in (llama, copy))
    assert (doubled.parameters, doubled.file_bytes) == (single.parameters, single.file_bytes)
    (copy / "consolidated.safetensors").unlink()  # as on a node, which does not download it
    assert doubled.on_this_node() == doubled


def test_rows_stop_short_of_where_longrope_would_change_their_neighbours(tmp_path):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "rope_theta": 1e4}
    folder = save_tiny_model("phi3", tmp_path, rope_parameters=rope, original_max_position_embeddings=32)
    assert load(folder).max_positions == 32


def test_the_fingerprint_follows_content_and_not_place(llama, tmp_path):
    def fingerprint(folder):
        return locate(BackboneSettings(path=str(folder))).fingerprint

    copy = shutil.copytree(llama, tmp_path / "copy")
    assert fingerprint(copy) == fingerprint(llama)
    weights = (copy / "model.safetensors").read_bytes()
    (copy / "model.safetensors").write_bytes(weights[:-1] + bytes([weights[-1] ^ 1]))
    assert fingerprint(copy) != fingerprint(llama)


def test_pickled_weights_are_refused(llama, tmp_path):
    copy = shutil.copytree(llama, tmp_path / "copy")
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        load(copy)


def test_a_node_refuses_a_copy_that_differs_from_the_drivers(llama, tmp_path):
    checkpoint = locate(BackboneSettings(path=str(shutil.copytree(llama, tmp_path / "copy"))))
    assert checkpoint.on_this_node() == checkpoint
    assert checkpoint.resident().paths == (tmp_path / "copy",)
    assert checkpoint.parameters == AutoModelForCausalLM.from_pretrained(llama).num_parameters()
    save_tiny_model("llama", tmp_path / "copy", initializer_range=0.1)
    with pytest.raises(InputError, match="differs from the driver's copy"):
        checkpoint.on_this_node()


def test_a_node_gets_the_drivers_commit_from_the_hub(tmp_path):
    checkpoint = locate(BackboneSettings(path="HuggingFaceTB/SmolLM2-135M"))
    assert checkpoint.resident().paths == ()
    assert replace(checkpoint, folder=tmp_path / checkpoint.folder.name).on_this_node() == checkpoint


def test_a_timeout_of_years_does_not_break_a_download(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        fetch = lambda *_, **__: hub.get_session().head(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)  # noqa: E731
        monkeypatch.setattr(hub, "snapshot_download", fetch)
        with pytest.raises(httpx2.ConnectError):
            locate(BackboneSettings(path="some/model"))
