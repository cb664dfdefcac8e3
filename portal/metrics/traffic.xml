<?xml version="1.0" encoding="UTF-8"?>
<schema name="BusTraffic" display-name="Traffic" description="Built in: what every bus carries">
  <attributes>
    <attribute name="time" datatype="TIMESTAMP"/>
    <attribute name="bus" datatype="STRING"/>
    <attribute name="prefix" datatype="STRING"/>
    <attribute name="watched" datatype="STRING"/>
    <attribute name="messages" datatype="LONG"/>
    <attribute name="bytes" datatype="LONG"/>
    <attribute name="drops" datatype="LONG"/>
  </attributes>
  <dimensions>
    <dimension name="bus" attribute-ref="bus"/>
    <dimension name="prefix" attribute-ref="prefix"/>
    <dimension name="subject" attribute-ref="watched"/>
    <time-dimension name="days" attribute-ref="time" unit="DAY"/>
    <time-dimension name="hours" attribute-ref="time" unit="HOUR"/>
    <time-dimension name="minutes" attribute-ref="time" unit="MINUTE"/>
    <time-dimension name="seconds" attribute-ref="time" unit="SECOND" frequency="10"/>
  </dimensions>
  <measurements>
    <measurement name="Messages" description="Messages that reached the log">
      <metric-function ref="System.SUM"><function-param name="PARAM1" attribute-ref="messages"/></metric-function>
    </measurement>
    <measurement name="Bytes" unit="B" description="The size of their payloads">
      <metric-function ref="System.SUM"><function-param name="PARAM1" attribute-ref="bytes"/></metric-function>
    </measurement>
    <measurement name="Drops" description="Messages known to be lost before the log">
      <metric-function ref="System.SUM"><function-param name="PARAM1" attribute-ref="drops"/></metric-function>
    </measurement>
  </measurements>
  <cube name="Messages">
    <hierarchy name="ByBus" display-name="By bus" description="Each bus as a whole">
      <property name="where" value="watched IS NULL"/>
      <dimension ref="bus" compute="false"/>
      <dimension ref="days"/>
      <dimension ref="hours"/>
      <dimension ref="minutes"/>
      <dimension ref="seconds"/>
      <measurement ref="Messages"/>
      <measurement ref="Bytes"/>
      <measurement ref="Drops"/>
    </hierarchy>
    <hierarchy name="BySubject" display-name="By subject" description="By the start of the subject, to the depth set for each bus">
      <property name="where" value="watched IS NULL"/>
      <dimension ref="bus" compute="false"/>
      <dimension ref="prefix" compute="false"/>
      <dimension ref="days"/>
      <dimension ref="hours"/>
      <dimension ref="minutes"/>
      <dimension ref="seconds"/>
      <measurement ref="Messages"/>
      <measurement ref="Bytes"/>
      <measurement ref="Drops"/>
    </hierarchy>
    <hierarchy name="Watched" display-name="Watched subjects" description="The subjects and patterns that users have asked to watch">
      <property name="where" value="watched IS NOT NULL"/>
      <dimension ref="bus" compute="false"/>
      <dimension ref="subject" compute="false"/>
      <dimension ref="days"/>
      <dimension ref="hours"/>
      <dimension ref="minutes"/>
      <dimension ref="seconds"/>
      <measurement ref="Messages"/>
      <measurement ref="Bytes"/>
    </hierarchy>
  </cube>
  <retention-policies>
    <retention-policy type="Messages/ByBus" period="1" unit="YEAR"/>
    <retention-policy type="Messages/ByBus/hours" period="30" unit="DAY"/>
    <retention-policy type="Messages/ByBus/minutes" period="3" unit="DAY"/>
    <retention-policy type="Messages/ByBus/seconds" period="2" unit="HOUR"/>
    <retention-policy type="Messages/BySubject" period="1" unit="YEAR"/>
    <retention-policy type="Messages/BySubject/hours" period="30" unit="DAY"/>
    <retention-policy type="Messages/BySubject/minutes" period="3" unit="DAY"/>
    <retention-policy type="Messages/BySubject/seconds" period="2" unit="HOUR"/>
    <retention-policy type="Messages/Watched" period="1" unit="YEAR"/>
    <retention-policy type="Messages/Watched/hours" period="30" unit="DAY"/>
    <retention-policy type="Messages/Watched/minutes" period="3" unit="DAY"/>
    <retention-policy type="Messages/Watched/seconds" period="2" unit="HOUR"/>
  </retention-policies>
</schema>
