"""Recorded speech in simulated rooms, and how well it was separated."""

from itertools import permutations
from pathlib import Path

import numpy as np

RATE = 16_000
ROOMS = 6


def speech(folder: Path) -> np.ndarray:
    """Two sentences of equal power, a row each."""
    from scipy.io import wavfile

    sentences = [wavfile.read(path)[1] for path in sorted(folder.glob("cmu_arctic_*.wav"))]
    length = min(len(sentence) for sentence in sentences)
    sounds = np.array([sentence[:length] for sentence in sentences], float)
    return sounds / sounds.std(axis=1, keepdims=True)


def simulate(sounds: np.ndarray, reverberation: float, rng: np.random.Generator) -> np.ndarray:
    """What two microphones hear of each sound, in a room of random size."""
    import pyroomacoustics as pra

    size = rng.uniform([4, 4, 2.5], [7, 6, 3])
    absorption, reflections = pra.inverse_sabine(reverberation, size)
    room = pra.ShoeBox(size, RATE, materials=pra.Material(absorption), max_order=reflections)
    centre = size / 2 + rng.uniform(-0.3, 0.3, 3)
    spacing = np.array([rng.uniform(0.04, 0.2), 0, 0])
    room.add_microphone_array(np.column_stack([centre, centre + spacing]))
    for sound, degrees in zip(sounds, rng.uniform([20, 100], [70, 160]), strict=True):
        direction = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), 0])
        room.add_source(centre + rng.uniform(0.8, 1.5) * direction, signal=sound)
    return room.simulate(return_premix=True)[..., : sounds.shape[1]]


def recordings(folder: Path, reverberation: float) -> dict[str, np.ndarray]:
    """Rooms by rows by microphones, and each source at the first microphone in the same shape."""
    sounds, rng = speech(folder), np.random.default_rng(0)
    images = np.array([simulate(sounds, reverberation, rng) for _ in range(ROOMS)])
    return {"x": images.sum(axis=1).swapaxes(1, 2), "sources": images[:, :, 0].swapaxes(1, 2)}


def decibels(found: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The scale-invariant ratio of signal to distortion: rooms by sources."""
    squared_cosine = (found * sources).sum(1) ** 2 / ((found**2).sum(1) * (sources**2).sum(1))
    return 10 * np.log10(squared_cosine / (1 - squared_cosine))


def improvement(result: np.ndarray, data: dict[str, np.ndarray]) -> float:
    """The mean gain over the first microphone, with each room's sources in their best order."""
    sources = data["sources"]
    found, orders = result.reshape(sources.shape), permutations(range(sources.shape[2]))
    after = np.max([decibels(found[..., order], sources).mean(axis=1) for order in orders], axis=0)
    return float(after.mean() - decibels(data["x"][..., :1], sources).mean())
