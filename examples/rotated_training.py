"""Trains a network whose hidden values are rounded to three bits, through a rotation.

A rotation spreads a few large values over all coordinates, so that one scale suits them all. It has
no weights, and gradients pass through it.
"""

import torch
from sklearn.datasets import load_digits

import jlsketch as jl
from jlsketch.torch import Projection


class Rounded(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.rotation = Projection(jl.Rotation(width, seed=0))

    def forward(self, x):
        rotated = self.rotation(x)
        step = rotated.detach().abs().amax(dim=-1, keepdim=True) / 3 + 1e-12
        error = (rotated / step).round() * step - rotated
        return self.rotation.adjoint(rotated + error.detach())  # rounding itself has no gradient


torch.manual_seed(0)
digits = load_digits()
X, y = torch.tensor(digits.data / 16, dtype=torch.float32), torch.tensor(digits.target)

layers = torch.nn.Linear(64, 96), torch.nn.ReLU(), Rounded(96), torch.nn.Linear(96, 10)
model = torch.nn.Sequential(*layers)
optimiser = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(100):
    optimiser.zero_grad()
    torch.nn.functional.cross_entropy(model(X[:1500]), y[:1500]).backward()
    optimiser.step()

accuracy = (model(X[1500:]).argmax(dim=1) == y[1500:]).float().mean().item()
print(f"{accuracy:.1%} of the held-out digits are right")
