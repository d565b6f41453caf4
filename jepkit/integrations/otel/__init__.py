"""OpenTelemetry's GenAI spans as signed events."""

from jep.extras import needs_extra

with needs_extra("otel"):
    from jepkit.integrations.otel.processor import JepkitSpanProcessor

__all__ = ["JepkitSpanProcessor"]
