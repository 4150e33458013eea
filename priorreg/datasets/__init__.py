"""Example data. CREDIT.md, beside this file, says where it comes from."""

from priorreg.datasets.wave_data import simulate_wave, wave, wave_curve, wave_expected_mse

__all__ = ["simulate_wave", "wave", "wave_curve", "wave_expected_mse"]
