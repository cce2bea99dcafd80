"""Why a broker did not take a packet: the reason codes of MQTT 5, 2.4."""

SUCCESS = 0
UNSPECIFIED_ERROR = 0x80  # the lowest failure; below it, such as "No matching subscribers", is success
IMPLEMENTATION_SPECIFIC_ERROR = 0x83
NOT_AUTHORIZED = 0x87
TOPIC_NAME_INVALID = 0x90
PACKET_IDENTIFIER_IN_USE = 0x91
PACKET_TOO_LARGE = 0x95
QUOTA_EXCEEDED = 0x97
PAYLOAD_FORMAT_INVALID = 0x99
RETAIN_NOT_SUPPORTED = 0x9A
QOS_NOT_SUPPORTED = 0x9B
NO_ANSWER = 0x100  # ours, and beyond any that a broker can send

_NAMES = {
    UNSPECIFIED_ERROR: "Unspecified error",
    IMPLEMENTATION_SPECIFIC_ERROR: "Implementation specific error",
    NOT_AUTHORIZED: "Not authorized",
    TOPIC_NAME_INVALID: "Topic name invalid",
    PACKET_IDENTIFIER_IN_USE: "Packet identifier in use",
    PACKET_TOO_LARGE: "Packet too large",
    QUOTA_EXCEEDED: "Quota exceeded",
    PAYLOAD_FORMAT_INVALID: "Payload format invalid",
    NO_ANSWER: "the broker leaves this topic's message unanswered",
}


def reason_name(code: int) -> str:
    """For a PUBACK's reason code. paho's own table lacks "Packet too large", which Mosquitto sends."""
    return _NAMES.get(code, f"reason code 0x{code:02X}")
