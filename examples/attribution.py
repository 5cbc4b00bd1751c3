"""Attributes a small model's predictions to its training rows, by projected gradients.

A training row helped a prediction if a step on it would also lower that prediction's loss: if their
gradients point the same way. Projections keep those inner products in a fraction of the space.
"""

import torch
from sklearn.datasets import load_digits
from torch.func import functional_call, grad, vmap

import jlsketch as jl
from jlsketch.torch import project

torch.manual_seed(0)
digits = load_digits()
X, y = torch.tensor(digits.data / 16, dtype=torch.float32), torch.tensor(digits.target)
train, test = slice(1500), slice(1500, 1600)

model = torch.nn.Sequential(torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10))
optimiser = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(60):
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(model(X[train]), y[train]).backward()
    optimiser.step()

weights = {name: value.detach() for name, value in model.named_parameters()}
p = jl.SRHT(sum(value.numel() for value in weights.values()), 512, seed=0)


def loss(weights, row, label):
    return torch.nn.functional.cross_entropy(functional_call(model, weights, row), label)


def directions(rows, labels):
    """Only one batch of whole gradients exists at a time."""
    gradients = vmap(grad(loss), in_dims=(None, 0, 0))
    batches = zip(rows.split(128), labels.split(128), strict=True)
    sketches = torch.cat([project(gradients(weights, *batch), p) for batch in batches])
    return torch.nn.functional.normalize(sketches)


predicted = model(X[test]).argmax(dim=1)
scores = directions(X[test], predicted) @ directions(X[train], y[train]).T
supporters = scores.topk(5).indices
same_class = (y[supporters] == predicted[:, None]).float().mean().item()

print(f"Gradients of {p.n_features:,} weights, kept as {p.n_components} values each")
for row in range(3):
    print(f"Row {test.start + row} is a {predicted[row]}, thanks to {supporters[row].tolist()}")
print(f"{same_class:.0%} of the top five rows have the predicted class")
