"""Turns other tools' configurations into ours."""

from opcua2mqtt.importers.convert import Imported, import_file

__all__ = ["Imported", "import_file"]
