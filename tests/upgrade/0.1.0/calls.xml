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
