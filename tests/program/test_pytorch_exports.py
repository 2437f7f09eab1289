"""Well-known architectures as PyTorch exports them; tests/exports/export.py makes the files."""

import pytest

from program import ROOT
from reference import assert_exact, noise, whole

# How each is framed, and whether it looks at the whole image.
KINDS = {
    "nafnet": ({}, True),
    "rrdb": ({"scale": 2, "multiple": 2}, False),
    "style": ({}, True),
    "mobile_encoder": ({}, True),
    "group_norm": ({}, True),
    "attention_block": ({}, True),
    "convnext": ({}, False),
    "resizing": ({"scale": 2, "multiple": 2}, False),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("exporter", ["script", "dynamo"])
@pytest.mark.parametrize(("sizes", "image"), [("free", (45, 67)), ("fixed", (76, 100))])
def test_it_streams_at_any_size(flatout, kind, exporter, sizes, image):
    framing, is_global = KINDS[kind]
    model = ROOT / f"tests/exports/{kind}_{exporter}_{sizes}.onnx"
    assert bool(flatout.inspect(model)["global_operators"]) == is_global
    pixels = noise(*image)
    expected = whole(model.with_stem(f"{kind}_script_free"), pixels, **framing)
    for flags in ([], ["--tile", 24, "--threads", 3]):
        result, report = flatout.run(model, pixels, *flags)
        assert (report["target"], report["method"]) == ("native:cpu", "streamed")
        assert_exact(result, expected)
