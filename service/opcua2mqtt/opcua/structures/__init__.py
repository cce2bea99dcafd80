"""Layouts of a server's structures, fetched when a value first needs them.

catalog decides when to look, and lookup asks the server. definitions, dictionary and standard each describe
structures in the terms of shapes, and layouts turns those into functions that read values.
"""

from opcua2mqtt.opcua.structures.catalog import Catalog

__all__ = ["Catalog"]
