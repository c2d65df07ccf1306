"""What the residuals say about the noise, and the errors that follow from it; `rule` has the method."""

from snugfit.uncertainty.noise.rule import Noise, Symptom, assess_noise

__all__ = ["Noise", "Symptom", "assess_noise"]
