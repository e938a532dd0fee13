<?xml version="1.0"?>
<ruleset name="redlock">
    <file>.</file>
    <file>../../examples/php</file>
    <file>../../examples/yii</file>
    <arg name="extensions" value="php"/>
    <rule ref="PSR12"/>
    <!-- PHP names the methods of a stream wrapper. -->
    <rule ref="PSR1.Methods.CamelCapsMethodName">
        <exclude-pattern>src/Internal/Request.php</exclude-pattern>
    </rule>
</ruleset>
