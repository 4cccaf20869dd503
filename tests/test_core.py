from dataclasses import replace

import numpy as np
import pytest
import torch

from varclass.core import ddcl, residual
from varclass.core.dense import predict_scores
from varclass.core.device import move
from varclass.core.inference import FrozenNetwork
from varclass.core.network import Network, Tokens
from varclass.core.settings import Architecture
from varclass.core.snapshot import Snapshot

ARCHITECTURE = Architecture(vocabulary=30, outputs=3, features=5, width=16, head_dim=4, prototypes=6)


def random_network(architecture=ARCHITECTURE, ranks=((4, 2, 3), (4,))):
    network = Network(architecture, ranks)
    torch.manual_seed(0)
    for parameter in network.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    return network


def random_tokens(positions=True):
    torch.manual_seed(1)
    mask = torch.arange(9) < torch.tensor([[9], [4], [1]])
    return Tokens(torch.randint(30, (3, 9, 2)), mask, torch.randn(3, 9, 5), 6 * torch.rand(3, 9) if positions else None)


def snapshot(network):
    return Snapshot({"network": network.describe()}, {f"network.{name}": one for name, one in network.arrays().items()})


def random_residual(seed, size=32):
    generator = torch.Generator().manual_seed(seed)
    tokens, weights = torch.randn(200, size, generator=generator), torch.randn(size, size, generator=generator)
    tokens *= torch.linspace(0.2, 2, size)
    return residual.directional_matrix(tokens.T @ tokens, weights - weights.T)


@pytest.mark.parametrize("seed", range(8))
def test_probes_match_eigh(seed):
    matrix = random_residual(seed)
    start = torch.linalg.qr(torch.randn(32, 2, generator=torch.Generator().manual_seed(seed))).Q
    major, minor = residual.settle_probes(matrix, start).T
    values, vectors = torch.linalg.eigh(matrix)
    assert residual.rayleigh(matrix, major) == pytest.approx(values[-1].item(), rel=1e-3)
    assert residual.rayleigh(matrix, minor) == pytest.approx(values[0].item(), rel=1e-3)
    assert min(abs(major @ vectors[:, -1]), abs(minor @ vectors[:, 0])) > 0.999


def test_eigh_gives_the_largest_direction_first():
    matrix = random_residual(0)
    strengths = [residual.rayleigh(matrix, one) for one in residual.extreme_directions(matrix).T]
    assert strengths == pytest.approx(torch.linalg.eigvalsh(matrix)[[-1, 0]].tolist(), rel=1e-4)


def test_deflation_removes_the_captured_directions_only():
    matrix = random_residual(0)
    values, vectors = torch.linalg.eigh(matrix)
    left = torch.linalg.eigvalsh(residual.deflate(matrix, vectors[:, [0, -1]]))
    assert left[[0, -1]].tolist() == pytest.approx(values[[1, -2]].tolist(), rel=1e-3)


def test_cone_index_spans_its_range():
    same, mask = torch.ones(1, 4, 8), torch.ones(1, 4, dtype=torch.bool)
    assert residual.cone_index(same, mask) == pytest.approx(1)
    assert residual.cone_index(same * torch.tensor([1, -1, 1, -1])[:, None], mask) == 0


def test_ddcl_identity_and_separation_force():
    torch.manual_seed(0)
    states, prototypes, temperatures = (
        torch.randn(2, 50, 4),
        torch.randn(2, 6, 4, requires_grad=True),
        torch.tensor([0.3, 4]),
    )
    assignment = ddcl.assign(states, prototypes, temperatures)
    distances = torch.cdist(prototypes, states) ** 2
    weights = (-distances / temperatures[:, None, None]).softmax(1).detach()
    parts = ddcl.decompose(states, prototypes, assignment)
    spread = (weights * (prototypes[:, :, None] - (weights.mT @ prototypes)[:, None]).square().sum(-1)).sum(1)
    torch.testing.assert_close(assignment.weights, weights, atol=1e-5, rtol=0)
    torch.testing.assert_close(parts.total, (weights * distances).sum(1), atol=1e-4, rtol=0)
    torch.testing.assert_close(parts.spread, spread, atol=1e-4, rtol=0)
    (gradient,) = torch.autograd.grad(spread.mean(1).sum(), prototypes)
    torch.testing.assert_close(ddcl.separation_force(prototypes, weights), gradient, atol=1e-5, rtol=0)


def test_a_collapse_shows():
    collapsed = torch.zeros(1, 6, 4)
    assert ddcl.separation(collapsed) == 0
    assert ddcl.usage(torch.eye(6)[None, :, [0, 0, 0]]) == 1
    assert ddcl.usage(torch.eye(6)[None]) == pytest.approx(6)


@pytest.mark.parametrize("positions", [False, True])
def test_batched_heads_match_a_loop_over_unpadded_sequences(positions):
    network, tokens = random_network(ranks=[(4, 2, 3)]), random_tokens(positions)
    centroids = network(tokens).centroids
    for row, real in enumerate(tokens.mask):
        x = network.embedding[tokens.ids[row, real]].sum(1) + tokens.features[row, real] @ network.feature_embedding
        x = torch.nn.functional.layer_norm(x, (16,))
        for index, head in enumerate(network.heads):
            scores = x @ head.query @ (x @ head.key).T / head.rank**0.5
            if positions:
                at = tokens.positions[row, real]
                scores = scores - (at[:, None] - at).abs() / head.log_reach.exp()
            z = scores.softmax(1) @ x @ head.value + x @ head.own
            expected = (-torch.cdist(z, head.prototypes).square() / head.temperature).softmax(1) @ head.prototypes
            torch.testing.assert_close(centroids[index, row, real], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("change", [{}, {"attention": "uniform"}, {"mixer": "mlp"}])
@pytest.mark.parametrize("positions", [False, True])
def test_compiled_inference_matches_torch(change, positions):
    network, tokens = random_network(replace(ARCHITECTURE, **change)), random_tokens(positions)
    frozen = FrozenNetwork(snapshot(network))
    votes = frozen.votes(frozen(*(None if part is None else part.numpy() for part in tokens)))
    expected = network.votes(network(tokens).centroids).detach()
    np.testing.assert_allclose(votes.swapaxes(0, 1)[:, tokens.mask], expected[:, tokens.mask], atol=2e-4)


@pytest.mark.parametrize("attention", ["learned", "uniform"])
@pytest.mark.parametrize("positions", [False, True])
def test_the_compiled_layers_gradients_match_autograd(attention, positions):
    network, tokens = random_network(replace(ARCHITECTURE, attention=attention)), random_tokens(positions)
    worth = torch.randn(4, 3, 9, 4) * tokens.mask[..., None]
    plain = network(tokens)
    results = []
    for states, competitive in ((plain, network.competitive_loss(plain)), network.quick(tokens)):
        loss = (states.centroids * worth).sum() + 20 * competitive
        results.append([loss, *torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)])
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


def test_compiled_class_scores_match_torch():
    network, (ids, mask, _, _) = random_network(replace(ARCHITECTURE, features=0)), random_tokens()
    arrays = ids.numpy(), mask.numpy()
    expected = predict_scores(network, *arrays)
    np.testing.assert_allclose(FrozenNetwork(snapshot(network)).class_scores(*arrays), expected, atol=2e-4)


def test_inference_refuses_sizes_that_would_lead_it_out_of_bounds():
    stored, tokens = snapshot(random_network()), [part.numpy() for part in random_tokens()]
    with pytest.raises(ValueError, match="tokens"):
        FrozenNetwork(stored)(tokens[0] + ARCHITECTURE.vocabulary, *tokens[1:])
    for name in ("network.embedding", "network.layers.0.heads.1.value", "network.layers.1.heads.0.prototypes"):
        with pytest.raises(ValueError, match="shape"):
            FrozenNetwork(replace(stored, arrays=stored.arrays | {name: stored.arrays[name][:-1]}))


def test_no_output_bypasses_the_heads():
    """With one head's prototypes all alike, no token can reach the outputs but through the other."""
    network, tokens = random_network(ranks=[(4, 4)]), random_tokens()

    def variation():
        return network.votes(network(tokens).centroids).sum(0)[tokens.mask].std(0).max()

    network.heads[0].prototypes.data[:] = 1
    assert variation() > 0.01
    network.heads[1].prototypes.data[:] = 1
    assert variation() < 1e-5


@pytest.mark.parametrize("index", [1, 3])
def test_a_silenced_head_tells_no_token_from_another(index):
    network, tokens = random_network(), random_tokens()
    whole = network(tokens)
    silenced = network.silence(network.heads[index], tokens, whole).centroids[:, tokens.mask]
    assert silenced[index].std(0).max() < 1e-6 < whole.centroids[index, tokens.mask].std(0).min()
    assert torch.equal(silenced[0], whole.centroids[0, tokens.mask])
    assert not torch.equal(silenced[3], whole.centroids[3, tokens.mask])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_agrees_with_cpu():
    network, tokens, gpu = random_network(), random_tokens(), torch.device("cuda")
    expected = network(tokens).centroids[:, tokens.mask]
    moved = Network.restore(snapshot(network.to(gpu))).to(gpu)
    torch.testing.assert_close(moved(move(tokens, gpu)).centroids.cpu()[:, tokens.mask], expected, atol=1e-3, rtol=0)
