"""A model that converts in a fraction of a second."""

import torch

from vcoseg.models.networks.base import Network


class Doubler(Network):
    dynamic_axes = {"values": {}}  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(2 * torch.eye(4))

    def create_example_inputs(self):
        return (torch.zeros(1, 4),)

    def forward(self, values):
        return (values @ self.weight,)


def load_networks(_directory):
    return {"doubler": Doubler()}


def load_networks_with_unknown_exclusion(_directory):
    network = Doubler()
    network.unquantized_submodule = "renamed"
    return {"doubler": network}
