"""Demodulation, audio features, synthesis and a digital radio link."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import Program, create_indices, create_normal


def demodulate_fm(samples: Array, offset: float, sample_rate: float) -> Any:
    """Shift complex samples to baseband, differentiate their phase, and decimate by 8."""
    time = np.arange(len(samples)) / sample_rate
    baseband = samples * np.exp(-2j * np.pi * offset * time)
    frequency = np.diff(np.unwrap(np.angle(baseband))) * sample_rate / (2 * np.pi)
    audio = frequency[: len(frequency) // 8 * 8].reshape(-1, 8).mean(axis=1)
    audio -= audio.mean()
    return audio / np.abs(audio).max()


def create_fm_signal(size: int) -> tuple[Any, ...]:
    time = np.arange(max(size // 2, 64)) / 1e6
    phase = 2 * np.pi * 1e5 * time + 30 * np.sin(2 * np.pi * 1e3 * time)
    return np.exp(1j * phase) + 0.05 * create_normal(len(time)), 1e5, 1e6


def mel_spectrogram(audio: Array, sample_rate: float, band_count: int) -> Any:
    """Return normalized log-mel features and their time derivative."""
    emphasized = np.append(audio[0], audio[1:] - 0.97 * audio[:-1])
    frames = sliding_window_view(np.pad(emphasized, 256, mode="reflect"), 512)[::256]
    power = np.abs(np.fft.rfft(frames * np.hanning(512))) ** 2 / 512
    mels = np.linspace(0, 2595 * np.log10(1 + sample_rate / 1400), band_count + 2)
    edges = 700 * (10 ** (mels / 2595) - 1)
    frequencies = np.fft.rfftfreq(512, 1 / sample_rate)
    rising = (frequencies - edges[:-2, None]) / np.diff(edges)[:-1, None]
    falling = (edges[2:, None] - frequencies) / np.diff(edges)[1:, None]
    filters = np.maximum(0, np.minimum(rising, falling))
    decibels = 10 * np.log10(np.maximum(power @ filters.T, 1e-10))
    features = (decibels - decibels.mean(axis=0)) / (decibels.std(axis=0) + 1e-8)
    return np.hstack([features, np.gradient(features, axis=0)])


def qam_link(bits: Array, noise: Array, snr_db: float) -> tuple[Any, Any]:
    """Return the bit error rate and the error vector magnitude of 16-QAM with phase drift."""
    levels = np.array([-3, -1, 3, 1]) / np.sqrt(10)
    constellation = (levels[:, None] + 1j * levels[None, :]).ravel()
    symbols = constellation[bits.reshape(-1, 4) @ np.array([8, 4, 2, 1])]
    drift = np.exp(1j * np.linspace(0, 0.1, len(symbols)))
    received = symbols * drift + 10 ** (-snr_db / 20) * (noise[0] + 1j * noise[1]) / np.sqrt(2)
    received = received * np.exp(-1j * np.angle(np.mean(received * np.conj(symbols))))
    decisions = np.argmin(np.abs(received[:, None] - constellation), axis=1)
    decoded = (decisions[:, None] >> np.array([3, 2, 1, 0])) & 1
    error_magnitude = np.sqrt(np.mean(np.abs(received - constellation[decisions]) ** 2))
    return np.mean(decoded.ravel() != bits), error_magnitude


def create_qam_inputs(size: int) -> tuple[Any, ...]:
    symbol_count = max(size // 4, 4)
    return create_indices(2, 4 * symbol_count), create_normal(2, symbol_count, seed=1), 14.0


def synthesize_melody(notes: Array, sample_count: int, sample_rate: float) -> Any:
    """Render MIDI `notes` in stereo, with a wavetable, vibrato, an envelope and an echo."""
    time = np.arange(sample_count) / sample_rate
    position = np.linspace(0, len(notes), sample_count, endpoint=False)
    pitch = notes[position.astype(int)] + 0.2 * np.sin(2 * np.pi * 5 * time)
    phase = np.cumsum(440 * 2 ** ((pitch - 69) / 12) / sample_rate) % 1
    grid = np.linspace(0, 1, 513)
    wavetable = sum(np.sin(2 * np.pi * k * grid) / k for k in range(1, 9))
    envelope = np.interp(position % 1, [0, 0.05, 0.2, 0.8, 1], [0, 1, 0.7, 0.6, 0])
    voice = np.interp(phase, grid, wavetable) * envelope
    voice = np.tanh(voice + 0.4 * np.roll(voice, sample_count // 50))
    pan = np.pi / 4 * (1 + np.sin(0.5 * time))
    return np.column_stack([voice * np.cos(pan), voice * np.sin(pan)])


PROGRAMS = [
    Program(demodulate_fm, create_fm_signal),
    Program(mel_spectrogram, lambda n: (create_normal(max(n, 1024)), 16000.0, 40)),
    Program(qam_link, create_qam_inputs),
    Program(synthesize_melody, lambda n: (48 + create_indices(24, 32), max(n // 2, 64), 44100.0)),
]
