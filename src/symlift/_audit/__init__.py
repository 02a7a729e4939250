"""Changes of encoding, applied to other people's estimators; and the scaler that survives them."""

from symlift._audit.auditing import assert_covariant, audit
from symlift._audit.scaler import CovariantScaler

__all__ = ["CovariantScaler", "assert_covariant", "audit"]
