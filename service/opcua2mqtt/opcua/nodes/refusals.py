"""The Bad statuses that are about a node, where the others are about its value."""

from opcua2mqtt.codes import StatusCodes

MISSING = frozenset({StatusCodes.BadNodeIdUnknown, StatusCodes.BadNodeIdInvalid})
FORBIDDEN = frozenset(
    {StatusCodes.BadNotReadable, StatusCodes.BadUserAccessDenied, StatusCodes.BadSecurityModeInsufficient}
)
REFUSALS = MISSING | FORBIDDEN | {StatusCodes.BadAttributeIdInvalid}
