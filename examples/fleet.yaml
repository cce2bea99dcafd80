# Thirty presses that run the same program. All that they share is in `defaults`. Put in your own addresses.
mqtt:
  url: mqtt://broker.example:1883
defaults:
  vars: {hall: north}
  config:
    security_policy: none
    security_mode: none
  groups:
    - id: process
      nodes: [{file: press.csv}]
    - id: energy
      mode: poll
      interval: 1m
      nodes: [{node_id: 'ns=2;s=Press/Energy', name: kwh}]
  publish:
    topic: acme/{hall}/{source}/{group}
sources:
  - {id: press01, config: {endpoint: 'opc.tcp://192.0.2.101:4840'}}
  - {id: press02, config: {endpoint: 'opc.tcp://192.0.2.102:4840'}}
  - {id: press03, config: {endpoint: 'opc.tcp://192.0.2.103:4840'}}
  - {id: press04, config: {endpoint: 'opc.tcp://192.0.2.104:4840'}}
  - {id: press05, config: {endpoint: 'opc.tcp://192.0.2.105:4840'}}
  - {id: press06, config: {endpoint: 'opc.tcp://192.0.2.106:4840'}}
  - {id: press07, config: {endpoint: 'opc.tcp://192.0.2.107:4840'}}
  - {id: press08, config: {endpoint: 'opc.tcp://192.0.2.108:4840'}}
  - {id: press09, config: {endpoint: 'opc.tcp://192.0.2.109:4840'}}
  - {id: press10, config: {endpoint: 'opc.tcp://192.0.2.110:4840'}}
  - {id: press11, config: {endpoint: 'opc.tcp://192.0.2.111:4840'}}
  - {id: press12, config: {endpoint: 'opc.tcp://192.0.2.112:4840'}}
  - {id: press13, config: {endpoint: 'opc.tcp://192.0.2.113:4840'}}
  - {id: press14, config: {endpoint: 'opc.tcp://192.0.2.114:4840'}}
  - {id: press15, config: {endpoint: 'opc.tcp://192.0.2.115:4840'}}
  - {id: press16, config: {endpoint: 'opc.tcp://192.0.2.116:4840'}}
  - {id: press17, config: {endpoint: 'opc.tcp://192.0.2.117:4840'}}
  - {id: press18, config: {endpoint: 'opc.tcp://192.0.2.118:4840'}}
  - {id: press19, config: {endpoint: 'opc.tcp://192.0.2.119:4840'}}
  - {id: press20, config: {endpoint: 'opc.tcp://192.0.2.120:4840'}}
  - {id: press21, config: {endpoint: 'opc.tcp://192.0.2.121:4840'}}
  - {id: press22, config: {endpoint: 'opc.tcp://192.0.2.122:4840'}}
  - {id: press23, config: {endpoint: 'opc.tcp://192.0.2.123:4840'}}
  - {id: press24, config: {endpoint: 'opc.tcp://192.0.2.124:4840'}}
  - {id: press25, config: {endpoint: 'opc.tcp://192.0.2.125:4840'}, vars: {hall: south}}
  - {id: press26, config: {endpoint: 'opc.tcp://192.0.2.126:4840'}, vars: {hall: south}}
  - {id: press27, config: {endpoint: 'opc.tcp://192.0.2.127:4840'}, vars: {hall: south}}
  - {id: press28, config: {endpoint: 'opc.tcp://192.0.2.128:4840'}, vars: {hall: south}}
  - {id: press29, config: {endpoint: 'opc.tcp://192.0.2.129:4840'}, vars: {hall: south}}
  - {id: press30, config: {endpoint: 'opc.tcp://192.0.2.130:4840'}, vars: {hall: south}}
