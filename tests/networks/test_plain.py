import pytest

from nightcast.models.network import Network
from nightcast.models.networks.layers import build_plain

NETWORKS = ("mlp", "rnn", "lstm", "gru", "cnn", "cnn_rnn")
BITCOIN = {"units": (128, 256, 128, 64), "activation": "relu"}


@pytest.mark.parametrize(
    ("settings", "input_shape", "outputs", "parameters"),
    [
        ({"kind": "lstm", "units": 125}, (60, 1), 1, 63_626),
        ({"kind": "gru", "units": 125}, (60, 1), 1, 48_126),
        ({"kind": "lstm", "units": (50,) * 4, "dropout": 0.2}, (60, 1), 1, 71_051),
        ({"kind": "mlp", **BITCOIN}, (60, 1), 1, 82_049),
        ({"kind": "rnn", "flatten": True, **BITCOIN}, (60, 1), 1, 180_673),
        ({"kind": "lstm", **BITCOIN}, (60, 1), 1, 707_393),
        ({"kind": "gru", **BITCOIN}, (60, 1), 1, 532_289),
        ({"kind": "lstm", "units": 64, "dropout": 0.2}, (7, 1), 1, 16_961),
        ({"kind": "mlp", "units": 3}, (4,), 3, 27),
    ],
)
def test_parameter_counts_are_the_tutorials(settings, input_shape, outputs, parameters):
    assert build_plain(Network(**settings), input_shape, outputs).count_params() == parameters


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("input_shape", [(2, 3), (4,)])
def test_every_kind_takes_short_windows_and_rows(kind, input_shape):
    assert build_plain(Network(kind=kind, units=(3, 3)), input_shape, 5).output_shape == (None, 5)
