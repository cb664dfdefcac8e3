<?xml version="1.0" encoding="UTF-8"?>
<schema name="BusboardAlerts" display-name="Alerts" description="Built in: incidents, by when they were recorded">
  <attribute name="time" datatype="TIMESTAMP"/>
  <attribute name="severity" datatype="STRING"/>
  <attribute name="rule" datatype="STRING"/>
  <attribute name="raised" datatype="BOOLEAN"/>
  <attribute name="cleared" datatype="BOOLEAN"/>
  <attribute name="seconds" datatype="DOUBLE"/>

  <dimension name="severity"/>
  <dimension name="rule"/>
  <time-dimension name="days" attribute-ref="time" unit="DAY"/>
  <time-dimension name="hours" attribute-ref="time" unit="HOUR"/>
  <time-dimension name="minutes" attribute-ref="time" unit="MINUTE"/>

  <measurement name="Raised">
    <metric-function ref="System.SUM"><function-param name="PARAM1" attribute-ref="raised"/></metric-function>
  </measurement>
  <measurement name="Cleared">
    <metric-function ref="System.SUM"><function-param name="PARAM1" attribute-ref="cleared"/></metric-function>
  </measurement>
  <measurement name="AvgDuration" display-name="Mean duration" unit="s" description="Of the incidents that cleared">
    <metric-function ref="System.AVG"><function-param name="PARAM1" attribute-ref="seconds"/></metric-function>
  </measurement>

  <cube name="Incidents">
    <hierarchy name="BySeverity" display-name="By severity and rule">
      <dimension ref="severity" compute="false"/>
      <dimension ref="rule" compute="false"/>
      <dimension ref="days"/>
      <dimension ref="hours"/>
      <dimension ref="minutes"/>
      <measurement ref="Raised"/>
      <measurement ref="Cleared"/>
      <measurement ref="AvgDuration"/>
    </hierarchy>
  </cube>

  <retention-policy type="Incidents/BySeverity" period="1" unit="YEAR"/>
  <retention-policy type="Incidents/BySeverity/minutes" period="30" unit="DAY"/>
</schema>
