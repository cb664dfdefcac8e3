buses:
- name: cache
  kind: redis
  url: rediss://redis.invalid:6379
  user: ada
  password: env:PASSWORD
  ca: |-
    -----BEGIN CERTIFICATE-----
    MIIBOjCB7aADAgECAhQ27UUh9GdyhkeYGSrMj3LlprLfpzAFBgMrZXAwEjEQMA4G
    A1UEAwwHZXhhbXBsZTAgFw0yNjEyMzEwNTU3MzdaGA8yMTI2MTIwNzA1NTczN1ow
    EjEQMA4GA1UEAwwHZXhhbXBsZTAqMAUGAytlcAMhAJ9II6r/XjCkGl5vMyD40evB
    aNlKiTEx1BSYsenO5sqoo1MwUTAdBgNVHQ4EFgQUCprRptVBfoii9O4tW8cVfiRg
    KhswHwYDVR0jBBgwFoAUCprRptVBfoii9O4tW8cVfiRgKhswDwYDVR0TAQH/BAUw
    AwEB/zAFBgMrZXADQQD9FR/6EPs+5LSVeWwnNvdonKitFEvK8Wbe8haAGSXjlpy3
    VT9LJJFg/JofJO6pUJzafRnU8FMH4TLL9h+PQmMD
    -----END CERTIFICATE-----
  certificate: |-
    -----BEGIN CERTIFICATE-----
    MIIBOjCB7aADAgECAhQ27UUh9GdyhkeYGSrMj3LlprLfpzAFBgMrZXAwEjEQMA4G
    A1UEAwwHZXhhbXBsZTAgFw0yNjEyMzEwNTU3MzdaGA8yMTI2MTIwNzA1NTczN1ow
    EjEQMA4GA1UEAwwHZXhhbXBsZTAqMAUGAytlcAMhAJ9II6r/XjCkGl5vMyD40evB
    aNlKiTEx1BSYsenO5sqoo1MwUTAdBgNVHQ4EFgQUCprRptVBfoii9O4tW8cVfiRg
    KhswHwYDVR0jBBgwFoAUCprRptVBfoii9O4tW8cVfiRgKhswDwYDVR0TAQH/BAUw
    AwEB/zAFBgMrZXADQQD9FR/6EPs+5LSVeWwnNvdonKitFEvK8Wbe8haAGSXjlpy3
    VT9LJJFg/JofJO6pUJzafRnU8FMH4TLL9h+PQmMD
    -----END CERTIFICATE-----
  key: env:KEY
  subjects:
  - '*'
  rolling_age: 1d
  rolling_size: 10GiB
  writable: false
  enabled: false
- name: desk
  kind: rendezvous
  daemon: tcp:rv.invalid:7500
  service: '7500'
  network: ;239.1.1.1
  user: ada
  subjects:
  - '>'
  writable: false
  enabled: false
- name: filed
  kind: nats
  url: tls://other.invalid:4222
  creds: env:SECRET
  certificate: |-
    -----BEGIN CERTIFICATE-----
    MIIBOjCB7aADAgECAhQ27UUh9GdyhkeYGSrMj3LlprLfpzAFBgMrZXAwEjEQMA4G
    A1UEAwwHZXhhbXBsZTAgFw0yNjEyMzEwNTU3MzdaGA8yMTI2MTIwNzA1NTczN1ow
    EjEQMA4GA1UEAwwHZXhhbXBsZTAqMAUGAytlcAMhAJ9II6r/XjCkGl5vMyD40evB
    aNlKiTEx1BSYsenO5sqoo1MwUTAdBgNVHQ4EFgQUCprRptVBfoii9O4tW8cVfiRg
    KhswHwYDVR0jBBgwFoAUCprRptVBfoii9O4tW8cVfiRgKhswDwYDVR0TAQH/BAUw
    AwEB/zAFBgMrZXADQQD9FR/6EPs+5LSVeWwnNvdonKitFEvK8Wbe8haAGSXjlpy3
    VT9LJJFg/JofJO6pUJzafRnU8FMH4TLL9h+PQmMD
    -----END CERTIFICATE-----
  key: env:SECRET
  subjects:
  - a
  writable: false
  enabled: false
- name: floor
  kind: nats
  url: nats://nats.invalid:4222
  user: ada
  password: (stored)
  subjects:
  - '>'
  exclude:
  - noise.>
  writable: true
  enabled: true
- name: keyed
  kind: nats
  url: nats://other.invalid:4222
  nkey: env:NKEY
  subjects:
  - a
  writable: false
  enabled: false
- name: local
  kind: local
  subjects:
  - '>'
  writable: true
  enabled: true
- name: out
  kind: local
  subjects:
  - '>'
  writable: true
  enabled: true
- name: plant
  kind: mqtt
  url: mqtts://mqtt.invalid:8883
  version: '5'
  qos: '1'
  publish_qos: '2'
  user: ada
  password: env:PASSWORD
  ca: |-
    -----BEGIN CERTIFICATE-----
    MIIBOjCB7aADAgECAhQ27UUh9GdyhkeYGSrMj3LlprLfpzAFBgMrZXAwEjEQMA4G
    A1UEAwwHZXhhbXBsZTAgFw0yNjEyMzEwNTU3MzdaGA8yMTI2MTIwNzA1NTczN1ow
    EjEQMA4GA1UEAwwHZXhhbXBsZTAqMAUGAytlcAMhAJ9II6r/XjCkGl5vMyD40evB
    aNlKiTEx1BSYsenO5sqoo1MwUTAdBgNVHQ4EFgQUCprRptVBfoii9O4tW8cVfiRg
    KhswHwYDVR0jBBgwFoAUCprRptVBfoii9O4tW8cVfiRgKhswDwYDVR0TAQH/BAUw
    AwEB/zAFBgMrZXADQQD9FR/6EPs+5LSVeWwnNvdonKitFEvK8Wbe8haAGSXjlpy3
    VT9LJJFg/JofJO6pUJzafRnU8FMH4TLL9h+PQmMD
    -----END CERTIFICATE-----
  certificate: |-
    -----BEGIN CERTIFICATE-----
    MIIBOjCB7aADAgECAhQ27UUh9GdyhkeYGSrMj3LlprLfpzAFBgMrZXAwEjEQMA4G
    A1UEAwwHZXhhbXBsZTAgFw0yNjEyMzEwNTU3MzdaGA8yMTI2MTIwNzA1NTczN1ow
    EjEQMA4GA1UEAwwHZXhhbXBsZTAqMAUGAytlcAMhAJ9II6r/XjCkGl5vMyD40evB
    aNlKiTEx1BSYsenO5sqoo1MwUTAdBgNVHQ4EFgQUCprRptVBfoii9O4tW8cVfiRg
    KhswHwYDVR0jBBgwFoAUCprRptVBfoii9O4tW8cVfiRgKhswDwYDVR0TAQH/BAUw
    AwEB/zAFBgMrZXADQQD9FR/6EPs+5LSVeWwnNvdonKitFEvK8Wbe8haAGSXjlpy3
    VT9LJJFg/JofJO6pUJzafRnU8FMH4TLL9h+PQmMD
    -----END CERTIFICATE-----
  key: env:KEY
  subjects:
  - '#'
  writable: false
  enabled: false
- name: shop
  kind: local
  subjects:
  - '>'
  description: Orders
  metrics_depth: 1
  rolling_size: 1GiB
  writable: true
  enabled: true
- name: signed
  kind: nats
  url: tls://other.invalid:4222
  creds: env:CREDS
  ca: |-
    -----BEGIN CERTIFICATE-----
    MIIBOjCB7aADAgECAhQ27UUh9GdyhkeYGSrMj3LlprLfpzAFBgMrZXAwEjEQMA4G
    A1UEAwwHZXhhbXBsZTAgFw0yNjEyMzEwNTU3MzdaGA8yMTI2MTIwNzA1NTczN1ow
    EjEQMA4GA1UEAwwHZXhhbXBsZTAqMAUGAytlcAMhAJ9II6r/XjCkGl5vMyD40evB
    aNlKiTEx1BSYsenO5sqoo1MwUTAdBgNVHQ4EFgQUCprRptVBfoii9O4tW8cVfiRg
    KhswHwYDVR0jBBgwFoAUCprRptVBfoii9O4tW8cVfiRgKhswDwYDVR0TAQH/BAUw
    AwEB/zAFBgMrZXADQQD9FR/6EPs+5LSVeWwnNvdonKitFEvK8Wbe8haAGSXjlpy3
    VT9LJJFg/JofJO6pUJzafRnU8FMH4TLL9h+PQmMD
    -----END CERTIFICATE-----
  certificate: |-
    -----BEGIN CERTIFICATE-----
    MIIBOjCB7aADAgECAhQ27UUh9GdyhkeYGSrMj3LlprLfpzAFBgMrZXAwEjEQMA4G
    A1UEAwwHZXhhbXBsZTAgFw0yNjEyMzEwNTU3MzdaGA8yMTI2MTIwNzA1NTczN1ow
    EjEQMA4GA1UEAwwHZXhhbXBsZTAqMAUGAytlcAMhAJ9II6r/XjCkGl5vMyD40evB
    aNlKiTEx1BSYsenO5sqoo1MwUTAdBgNVHQ4EFgQUCprRptVBfoii9O4tW8cVfiRg
    KhswHwYDVR0jBBgwFoAUCprRptVBfoii9O4tW8cVfiRgKhswDwYDVR0TAQH/BAUw
    AwEB/zAFBgMrZXADQQD9FR/6EPs+5LSVeWwnNvdonKitFEvK8Wbe8haAGSXjlpy3
    VT9LJJFg/JofJO6pUJzafRnU8FMH4TLL9h+PQmMD
    -----END CERTIFICATE-----
  key: env:KEY
  subjects:
  - a
  writable: false
  enabled: false
- name: split
  kind: nats
  url: nats://other.invalid:4222
  token: env:TOKEN
  subjects:
  - a.>
  - b.>
  partitions: 2
  writable: false
  enabled: false
protobuf:
- name: shop
  bus: shop
  bindings:
  - subject: proto.>
    type: shop.Order
  descriptor_set: |
    Cv8BCh9nb29nbGUvcHJvdG9idWYvdGltZXN0YW1wLnByb3RvEg9nb29nbGUucHJvdG9idWYiOwoJ
    VGltZXN0YW1wEhgKB3NlY29uZHMYASABKANSB3NlY29uZHMSFAoFbmFub3MYAiABKAVSBW5hbm9z
    QoUBChNjb20uZ29vZ2xlLnByb3RvYnVmQg5UaW1lc3RhbXBQcm90b1ABWjJnb29nbGUuZ29sYW5n
    Lm9yZy9wcm90b2J1Zi90eXBlcy9rbm93bi90aW1lc3RhbXBwYvgBAaICA0dQQqoCHkdvb2dsZS5Q
    cm90b2J1Zi5XZWxsS25vd25UeXBlc2IGcHJvdG8zCoYECh5nb29nbGUvcHJvdG9idWYvd3JhcHBl
    cnMucHJvdG8SD2dvb2dsZS5wcm90b2J1ZiIjCgtEb3VibGVWYWx1ZRIUCgV2YWx1ZRgBIAEoAVIF
    dmFsdWUiIgoKRmxvYXRWYWx1ZRIUCgV2YWx1ZRgBIAEoAlIFdmFsdWUiIgoKSW50NjRWYWx1ZRIU
    CgV2YWx1ZRgBIAEoA1IFdmFsdWUiIwoLVUludDY0VmFsdWUSFAoFdmFsdWUYASABKARSBXZhbHVl
    IiIKCkludDMyVmFsdWUSFAoFdmFsdWUYASABKAVSBXZhbHVlIiMKC1VJbnQzMlZhbHVlEhQKBXZh
    bHVlGAEgASgNUgV2YWx1ZSIhCglCb29sVmFsdWUSFAoFdmFsdWUYASABKAhSBXZhbHVlIiMKC1N0
    cmluZ1ZhbHVlEhQKBXZhbHVlGAEgASgJUgV2YWx1ZSIiCgpCeXRlc1ZhbHVlEhQKBXZhbHVlGAEg
    ASgMUgV2YWx1ZUKDAQoTY29tLmdvb2dsZS5wcm90b2J1ZkINV3JhcHBlcnNQcm90b1ABWjFnb29n
    bGUuZ29sYW5nLm9yZy9wcm90b2J1Zi90eXBlcy9rbm93bi93cmFwcGVyc3Bi+AEBogIDR1BCqgIe
    R29vZ2xlLlByb3RvYnVmLldlbGxLbm93blR5cGVzYgZwcm90bzMKPAoLbW9uZXkucHJvdG8SBW1v
    bmV5Ih4KBkFtb3VudBIUCgVjZW50cxgBIAEoElIFY2VudHNiBnByb3RvMwq9BQoKc2hvcC5wcm90
    bxIEc2hvcBofZ29vZ2xlL3Byb3RvYnVmL3RpbWVzdGFtcC5wcm90bxoeZ29vZ2xlL3Byb3RvYnVm
    L3dyYXBwZXJzLnByb3RvGgttb25leS5wcm90byKvBAoFT3JkZXISDgoCaWQYASABKARSAmlkEhAK
    A3F0eRgCIAEoBVIDcXR5EiQKBHNpZGUYAyABKA4yEC5zaG9wLk9yZGVyLlNpZGVSBHNpZGUSDgoC
    cHgYBCABKAJSAnB4EiYKBWxpbmVzGAUgAygLMhAuc2hvcC5PcmRlci5MaW5lUgVsaW5lcxIpCgR0
    YWdzGAYgAygLMhUuc2hvcC5PcmRlci5UYWdzRW50cnlSBHRhZ3MSFAoFc3RlcHMYByADKBFSBXN0
    ZXBzEjIKBnBsYWNlZBgIIAEoCzIaLmdvb2dsZS5wcm90b2J1Zi5UaW1lc3RhbXBSBnBsYWNlZBIX
    CgRub3RlGAkgASgJSABSBG5vdGWIAQESMQoFbGltaXQYCiABKAsyGy5nb29nbGUucHJvdG9idWYu
    SW50MzJWYWx1ZVIFbGltaXQSIwoFdG90YWwYCyABKAsyDS5tb25leS5BbW91bnRSBXRvdGFsEhIK
    BHNlYWwYDCABKAxSBHNlYWwSIwoGcGFyZW50GA0gASgLMgsuc2hvcC5PcmRlclIGcGFyZW50GioK
    BExpbmUSEAoDc2t1GAEgASgJUgNza3USEAoDcXR5GAIgASgFUgNxdHkaNwoJVGFnc0VudHJ5EhAK
    A2tleRgBIAEoCVIDa2V5EhQKBXZhbHVlGAIgASgJUgV2YWx1ZToCOAEiGQoEU2lkZRIHCgNCVVkQ
    ABIICgRTRUxMEAFCBwoFX25vdGUiIQoERmlsbBIZCghvcmRlcl9pZBgBIAEoBFIHb3JkZXJJZGIG
    cHJvdG8zCp0CCgxsZWdhY3kucHJvdG8SBmxlZ2FjeSLiAQoERmlsbBIUCgV2ZW51ZRgBIAEoCVIF
    dmVudWUSKAoFc3RhdGUYAiABKA4yEi5sZWdhY3kuRmlsbC5TdGF0ZVIFc3RhdGUSEwoDcXR5GAMg
    ASgFOgE1UgNxdHkSMAoGY291bnRzGAQgAygLMhgubGVnYWN5LkZpbGwuQ291bnRzRW50cnlSBmNv
    dW50cxo5CgtDb3VudHNFbnRyeRIQCgNrZXkYASABKAlSA2tleRIUCgV2YWx1ZRgCIAEoBVIFdmFs
    dWU6AjgBIhEKBVN0YXRlEggKBE9QRU4QASoFCGQQyAE6IAoEZGVzaxIMLmxlZ2FjeS5GaWxsGGQg
    ASgJUgRkZXNr
streams:
- name: Orders
  columns:
    n: long
    service: string
    duration_us: long
    timestamp: timestamp
  description: As they are placed
- name: Readings
  columns:
    at: timestamp
    value: float
  time_column: at
  lateness_ms: 500
  keep: KEEP 10 ROWS
- name: Wide
  columns:
    id: long
  time: server
tables:
- name: Followed
  columns:
    id: long
  key:
  - id
  replicas: 2
  partitions: 1
  follow:
    bus: out
    subject: tables.followed
  enabled: false
- name: Latest
  columns:
    n: long
    service: string
  key:
  - service
  replicas: 1
  partitions: 2
  batch_size: 50
  check_interval_ms: 4000
  reconnect_interval_ms: 2000
  description: Each service's last order
  from: Orders
  delete_when: n < 0
  preferred_leader: worker1
  enabled: true
- name: Notes
  columns:
    id: long
    text: string
  key:
  - id
  replicas: 1
  partitions: 1
  enabled: true
- name: Shared
  columns:
    id: long
  key:
  - id
  replicas: 2
  partitions: 1
  share:
    bus: out
    subject: tables.shared
  enabled: false
queries:
- name: sums
  ccl: INSERT INTO Sums SELECT COUNT(*) AS n, SUM(n) AS total FROM Orders
  enabled: true
- name: recent
  ccl: INSERT INTO Recent SELECT SUM(n) AS total FROM Orders KEEP 25 ROWS
  enabled: true
- name: counts
  ccl: INSERT INTO Counts SELECT service, COUNT(*) AS n FROM Orders GROUP BY service
  enabled: true
  partitions: 2
- name: greedy
  ccl: INSERT INTO Each SELECT id, COUNT(*) AS n FROM Wide GROUP BY id HAVING id < 0
  enabled: true
- name: greedy-split
  ccl: INSERT INTO EachSplit SELECT id, COUNT(*) AS n FROM Wide GROUP BY id HAVING id < 0
  enabled: true
  partitions: 2
adapters:
- name: by-service
  direction: output
  bus: out
  subject_column: service
  format: rendezvous
  stream: Orders
  enabled: false
- name: in
  direction: input
  bus: shop
  subject: orders.*
  stream: Orders
  columns:
    duration_us: took
  enabled: true
- name: out
  direction: output
  bus: out
  subject: copies
  stream: Orders
  certified:
    name: out
    ledger: out.ledger
    listeners:
    - away
  enabled: true
metrics:
- name: Calls
  enabled: true
  from: Orders
  lateness_ms: 1000
  partitions: 2
  schema: |
    <schema name="Calls">
      <attribute name="timestamp" datatype="TIMESTAMP"/>
      <attribute name="service" datatype="STRING"/>
      <attribute name="duration_us" datatype="LONG"/>
      <dimension name="service"/>
      <time-dimension name="minutes" attribute-ref="timestamp" unit="MINUTE"/>
      <measurement name="Hits"><metric-function ref="System.COUNT"/></measurement>
      <measurement name="Sum">
        <metric-function ref="System.SUM"><function-param name="PARAM1" attribute-ref="duration_us"/></metric-function>
      </measurement>
      <measurement name="Median">
        <metric-function ref="System.MEDIAN"><function-param name="PARAM1" attribute-ref="duration_us"/></metric-function>
      </measurement>
      <cube name="C">
        <hierarchy name="H">
          <dimension ref="service"/><dimension ref="minutes"/>
          <measurement ref="Hits"/><measurement ref="Sum"/><measurement ref="Median"/>
        </hierarchy>
      </cube>
      <retention-policy type="fact" period="100" unit="YEAR"/>
    </schema>
watches:
- bus: shop
  subject: orders.*
lists:
- name: captured
  messages: |
    {"subject":"ask","time":"2020-01-01T00:00:00.000000+00:00","text":"one","format":"text"}
- name: orders
  owner: ada
  messages: |
    {"subject":"orders.new","reply":"answers","time":"2020-01-01T00:00:00.000000+00:00","headers":[["desk","bond"]],"text":"five","format":"text"}
comparisons:
- name: loose
  ignore:
  - sent_at
  ignore_field_order: true
  ignore_item_order: true
  ignore_message_order: true
  tolerances:
  - path: px
    absolute: 0.01
    relative: 0.001
  patterns:
  - path: id
    pattern: ORD-[0-9]+
  compare_subjects: false
  compare_replies: true
  compare_headers: false
variables:
- name: test
  values:
    desk: bond
databases:
- name: crm
  url: (stored)
programs:
- name: asker
  kind: publisher
  transport:
    kind: nats
    url: nats://other.invalid:4222
  variables:
    desk: swap
  variable_set: test
  seed: 7
  certified:
    name: asker
    time_limit: 1h
  record: true
  messages:
  - subject: ask
    headers:
    - 'desk: ${desk}'
    text: '{"qty": 0}'
    format: msgpack
    values:
      qty: ${qty}
    reply: inbox
  rows:
  - qty: '2'
  interval: 1s
  timeout: 2s
  require_replies: true
  expected:
  - base64: AAE=
  rules:
    ignore:
    - sent_at
  enabled: false
- name: brief
  kind: subscriber
  subject: ask
  responses:
  - headers:
    - 'desk: bond'
    text: '{"qty": 0}'
    format: msgpack
    values:
      qty: '1'
    reply: true
  - base64: AAE=
    reply: true
  stop_after: 1m
  enabled: false
- name: echo
  kind: simulator
  bus: shop
  table_size: 5
  subject: orders.*
  text: took
  regex: s[0-9]
  where: n >= 0
  pause: 1ms
  responses:
  - subject: echoes
    forward: true
    when: n >= 0
    delay: '0'
    fields:
      n: n
  in_turn: true
  stop_count: 1000
  stop_when: n > 1000
- name: from-files
  kind: publisher
  messages:
  - subject: ask
    text: one
  rows:
  - qty: '2'
    desk: bond
  enabled: false
- name: from-saved
  kind: publisher
  message_list: orders
  database: crm
  select: SELECT 1 AS qty
  expected:
  - subject: ask
    text: one
  comparison: loose
  enabled: false
- name: greeter
  kind: publisher
  description: It has finished
  bus: out
  messages:
  - subject: hello
    text: ${counter}
  iterations: 3
  rate: 100.0
  owner: ada
smtp:
- host: mail.invalid
  port: 587
  security: starttls
  from: busboard@example.com
  user: ada
  password: (stored)
schedules:
- name: trading
  days: Mon-Fri
  hours: 08:00-12:00
  time_zone: Europe/Zurich
destinations:
- name: chat
  action: apprise
  params:
    title: ${rule}
    body: ${text}
    url: (stored)
- name: hook
  action: webhook
  params:
    url: https://hook.invalid/
    text: ${text}
    authorization: (stored)
- name: mail
  action: email
  params:
    to: a@example.com
    cc: b@example.com
    bcc: c@example.com
    subject: ${rule}
    body: ${text}
- name: notices
  action: publish
  params:
    bus: out
    subject: alerts.${state}
rules:
- name: busy
  hierarchy: Calls/C/H
  level: minutes
  set: Hits > 100
  evaluate: live
  hold: 2m
  no_data: clear
  no_data_after: 5m
  schedule: trading
  enabled: false
  actions:
  - action: client
    params:
      connection: desk
    when:
    - set
    repeat: recurring
    every: 10m
    max_count: 3
- name: lost
  monitor: buses
  set: bus = 'none'
- name: slow
  description: An order took too long
  stream: Orders
  key:
  - service
  set: duration_us > 1000
  clear: duration_us = 0
  severity: critical
  owner: ada
  actions:
  - destination: notices
dashboards:
- name: floor
  title: The floor
  owner: ada
  home: true
  range: 15m
  panels:
  - kind: chart
    y: 0
    title: Orders
    width: 8
    height: 3
    hierarchy: Calls/C/H
    measurement: Hits
    level: minutes
    rule: busy
  - kind: number
    y: 3
    hierarchy: Calls/C/H
    path:
    - '"s1"'
    measurement: Sum
    latest: true
  - kind: top
    y: 7
    hierarchy: Calls/C/H
    measurement: Hits
    limit: 3
    ascending: true
  - kind: alerts
    y: 11
    severity:
    - critical
  - kind: feed
    y: 15
    bus: shop
    subject: orders.*
    where: n > 1
  - kind: table
    y: 19
    table: Latest
    sort: n
    descending: true
roles:
- name: support
  level: operator
  description: The help desk
  buses:
  - bus: shop
    subjects:
    - orders.>
    exclude:
    - orders.s0
    publish:
    - orders.test
  masks:
  - fields:
    - card
    bus: shop
    subject: orders.>
  streams:
  - Orders
  tables:
  - Latest
  metrics:
  - Calls
  alerts:
  - slow
  recordings:
  - morning
  dashboards:
  - floor
sign_on:
- name: staff
  issuer: https://login.invalid
  client_id: busboard
  client_secret: (stored)
  label: your staff account
  scopes: openid groups
  groups_claim: realm_access.roles
  default_role: viewer
  basic_auth: true
  groups:
    helpdesk: support
  enabled: false
