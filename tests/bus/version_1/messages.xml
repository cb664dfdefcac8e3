<?xml version="1.0" encoding="UTF-8"?>
<messages version="1">
  <message subject="orders.new" reply="desk.7" time="2026-03-08T15:04:05.000001+00:00">
    <header name="hop">a</header>
    <text>{"px":5.0}</text>
  </message>
  <message subject="orders.raw" time="2026-03-08T15:04:05.000002+00:00">
    <base64>AP8=</base64>
  </message>
  <message subject="orders.none" />
</messages>
