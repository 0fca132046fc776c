"""The part that is trained: a small convolutional network from features to CTC posteriors."""

import math
from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from lmforge.acoustic.hub import choose_dtype
from lmforge.audio.pitch import PITCH_FEATURES

WIDTH = 256
DILATIONS = (1, 2, 3)
FEATURE_DROPOUT = 0.25
FRAME_DROPOUT = 0.1
DROPOUT = 0.2
_BUCKET = 32  # frames; each new shape makes the CPU's kernels be planned again


class Head(nn.Module):
    """A CTC head: dilated residual convolutions over a frozen encoder's features.

    It works on pairs of frames, which halves its cost, and gives posteriors for both. Features
    are standardised by the training data's statistics and not by each clip's, because a short
    clip's mean says much about its words.
    """

    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(self, features: int, tokens: int, pitch: bool = True) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.entry = nn.Linear(2 * features, WIDTH)
        contour = nn.Conv1d(PITCH_FEATURES, 64, 10, stride=2, padding=4)
        self.pitch = (
            nn.Sequential(contour, nn.ReLU(), nn.Conv1d(64, WIDTH, 3, padding=1)) if pitch else None
        )
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(len(DILATIONS) + 1))
        # Convolutions of width 3, as matrix products, which a CPU trains twice as fast.
        self.blocks = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in DILATIONS)
        self.exit = nn.Linear(WIDTH, 2 * tokens)

    def forward(self, clips: Sequence[torch.Tensor]) -> torch.Tensor:
        """Return log-posteriors of shape (clips, frames, tokens), padded past each clip's end."""
        device = self.mean.device
        batch = len(clips)
        frames = math.ceil(max(map(len, clips)) / _BUCKET) * _BUCKET
        features = torch.zeros(batch, frames, len(self.mean), dtype=choose_dtype(), device=device)
        pitch = torch.zeros(batch, PITCH_FEATURES, frames, device=device)
        for row, clip in enumerate(each.to(device) for each in clips):
            features[row, : len(clip)] = (clip[:, :-PITCH_FEATURES] - self.mean) * self.scale
            pitch[row, :, : len(clip)] = clip[:, -PITCH_FEATURES:].T

        with torch.autocast(device.type, torch.bfloat16, enabled=choose_dtype() == torch.bfloat16):
            pairs = self._apply_dropout(features, FEATURE_DROPOUT).reshape(batch, frames // 2, -1)
            if self.training:
                pairs = pairs * (torch.rand(batch, frames // 2, 1, device=device) > FRAME_DROPOUT)
            states = self.entry(pairs)
            if self.pitch:
                states = states + self.pitch(pitch).mT
            for step, norm, block in zip(DILATIONS, self.norms, self.blocks, strict=False):
                wide = functional.pad(
                    self._apply_dropout(norm(states), DROPOUT), (0, 0, step, step)
                )
                taps = wide[:, : -2 * step], wide[:, step:-step], wide[:, 2 * step :]
                states = states + block(torch.cat(taps, dim=2)).relu()
            logits: torch.Tensor = self.exit(self._apply_dropout(self.norms[-1](states), DROPOUT))
        return logits.reshape(batch, frames, -1).float().log_softmax(dim=2)

    def _apply_dropout(self, values: torch.Tensor, share: float) -> torch.Tensor:
        """Apply dropout to whole channels, which draws far fewer random numbers than usual."""
        channels = torch.ones_like(values[:, :1])
        return values * functional.dropout(channels, share) if self.training else values
