<?xml version="1.0" encoding="UTF-8"?>
<schema name="DemoServices" display-name="Demo services" description="Simulated: calls to three services">
  <attribute name="time" datatype="TIMESTAMP"/>
  <attribute name="id" datatype="LONG"/>
  <attribute name="service" datatype="STRING"/>
  <attribute name="duration_us" datatype="LONG"/>
  <attribute name="ok" datatype="BOOLEAN"/>

  <dimension name="service" attribute-ref="service"/>
  <time-dimension name="hours" attribute-ref="time" unit="HOUR"/>
  <time-dimension name="minutes" attribute-ref="time" unit="MINUTE"/>
  <time-dimension name="seconds" attribute-ref="time" unit="SECOND" frequency="5"/>

  <measurement name="Hits"><metric-function ref="System.COUNT"/></measurement>
  <measurement name="Successes">
    <metric-function ref="System.SUM"><function-param name="PARAM1" attribute-ref="ok"/></metric-function>
  </measurement>
  <measurement name="Faults" datatype="LONG" depends="Hits, Successes">
    <metric-function ref="System.EXPRESSION"><function-param name="EXPRESSION" value="Hits - Successes"/></metric-function>
  </measurement>
  <measurement name="AvgDuration" display-name="Mean" unit="µs">
    <metric-function ref="System.AVG"><function-param name="PARAM1" attribute-ref="duration_us"/></metric-function>
  </measurement>
  <measurement name="TP95Duration" display-name="95th percentile" unit="µs">
    <metric-function ref="System.TP95"><function-param name="PARAM1" attribute-ref="duration_us"/></metric-function>
  </measurement>
  <measurement name="Durations" description="Calls by their duration in µs">
    <metric-function ref="System.HISTOGRAM">
      <function-param name="PARAM1" attribute-ref="duration_us"/>
      <function-param name="BOUNDS" value="50000, 100000, 250000"/>
    </metric-function>
  </measurement>

  <cube name="Calls">
    <hierarchy name="ByService" display-name="By service">
      <property name="asset-hierarchy" value="true"/>
      <property name="asset-name" value="service"/>
      <dimension ref="service" compute="false"/>
      <dimension ref="hours"/>
      <dimension ref="minutes"/>
      <dimension ref="seconds"/>
      <measurement ref="AvgDuration"/>
      <measurement ref="TP95Duration"/>
      <measurement ref="Hits"/>
      <measurement ref="Faults"/>
      <measurement ref="Durations"/>
    </hierarchy>
  </cube>

  <retention-policy type="fact" period="1" unit="DAY"/>
  <retention-policy type="Calls/ByService" period="30" unit="DAY"/>
  <retention-policy type="Calls/ByService/seconds" period="1" unit="DAY"/>
</schema>
