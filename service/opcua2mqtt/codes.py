"""What OPC UA status codes mean."""

from asyncua.ua.status_codes import StatusCodes, code_to_name_doc

__all__ = ["SEMANTICS_CHANGED", "STRUCTURE_CHANGED", "StatusCodes", "is_bad", "overflowed", "status_name"]

_OVERFLOW_BITS = 0x480  # "the info bits are about a DataValue", and its overflow bit (Part 4, 7.39)
SEMANTICS_CHANGED = 0x4000  # its range, unit or texts have changed
STRUCTURE_CHANGED = 0x8000  # its data type's layout has changed


def status_name(status: int) -> str:
    """The low 16 bits are flags, such as overflow, and are no part of the name."""
    code = status & 0xFFFF_0000
    if code in code_to_name_doc:
        return str(code_to_name_doc[code][0])
    return f"{('Good', 'Uncertain', 'Bad', 'Bad')[code >> 30]}_0x{code:08X}"


def is_bad(status: int) -> bool:
    return bool(status & 0x8000_0000)


def overflowed(status: int) -> bool:
    return status & _OVERFLOW_BITS == _OVERFLOW_BITS
