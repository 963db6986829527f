"""The batched trainer beside PyTorch in double precision, and the JAX peer beside PyTorch."""

import itertools

import pytest
import row_client_step
import torch
from harness import DEVICE, loss_of
from program import Program
from safetensors.torch import load_file, save_file

LEARNING_RATE = 1e-3
TOLERANCE = LEARNING_RATE / 100  # Of a weight, which a step moves by about the learning rate.
SHAPES = [((14, 10, 5, 1), 8), ((50, 32, 16, 8, 1), 32), ((6, 1), 40)]


def sequential(widths):
    pairs = [(torch.nn.Linear(*pair), torch.nn.ReLU()) for pair in itertools.pairwise(widths)]
    return torch.nn.Sequential(*itertools.chain(*pairs))[:-1].double()


def train(model, optimiser, features, labels, batches):
    for rows in batches:
        optimiser.zero_grad()
        loss_of(model(features[rows].double()), labels[rows]).backward()
        optimiser.step()


@pytest.mark.parametrize(("widths", "batch"), SHAPES)
@pytest.mark.parametrize(("batches", "epochs"), [(1, 20), (6.4, 4)], ids=["steps", "epochs"])
def test_weights_and_scores_follow_pytorch(widths, batch, batches, epochs, tmp_path):
    """With one batch an epoch, every step is compared. Otherwise an epoch's last batch is short."""
    torch.manual_seed(0)
    features = torch.randn(int(batches * batch), widths[0])
    labels = (features[:, 0] + torch.randn(len(features)) > 0).float()
    save_file({"features": features, "labels": labels}, tmp_path / "data")
    numbers = map(str, [batch, epochs, *widths[1:-1]])
    Program(beside="mlp_driver")(tmp_path, DEVICE, *numbers)
    ours = load_file(tmp_path / "results")

    model = sequential(widths)
    model.load_state_dict({name: ours[f"0/{name}"] for name in model.state_dict()})
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    for epoch in range(epochs + 1):
        for name, wanted in model.state_dict().items():
            assert (ours[f"{epoch}/{name}"] - wanted).abs().max() < TOLERANCE, (epoch, name)
        wanted = model(features.double())[:, 0].sigmoid()
        assert (ours[f"probabilities{epoch}"] - wanted).abs().max() < 1e-5, epoch
        train(model, optimiser, features, labels, ours[f"order{epoch}"].long().split(batch))


@pytest.mark.parametrize(("products", "axis"), [("matmul", 0), ("matmul", -1), ("broadcast", 0)])
def test_the_jax_peer_does_the_same_work(products, axis):
    torch.manual_seed(0)
    round_ = row_client_step.Round((14, 10, 5, 1), 8, 10, LEARNING_RATE, 1e-8)
    model = sequential(round_.widths)
    start = [(layer.weight.detach().T.numpy(), layer.bias.detach().numpy()) for layer in model[::2]]
    features, labels = torch.randn(30, 14), torch.randint(2, (30,))
    rows = torch.randint(30, (round_.steps, 2, round_.batch))
    arguments = row_client_step.jax.device_put(
        (start, features.numpy(), (2 * rows + labels[rows]).numpy())
    )
    setting = row_client_step.Setting(products, axis, clients=2)
    trained = row_client_step.train_clients(round_, setting, *arguments)

    train(model, torch.optim.Adam(model.parameters(), LEARNING_RATE), features, labels, rows[:, 1])
    for (weights, _), layer in zip(trained, model[::2], strict=True):
        got = torch.tensor(weights.tolist()).select(axis, 1)
        assert (got - layer.weight.T).abs().max() < TOLERANCE
