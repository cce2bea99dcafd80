from opcua2mqtt.cli import main

main()
