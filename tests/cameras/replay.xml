<?xml version="1.0"?>
<RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1"
    ModelName="Replay" VendorName="microdet" StandardNameSpace="None"
    SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0"
    MajorVersion="1" MinorVersion="0" SubMinorVersion="0"
    ProductGuid="6d696372-6f64-6574-0000-000000000001" VersionGuid="6d696372-6f64-6574-0000-000000000002">
  <Category Name="Root">
    <pFeature>Width</pFeature><pFeature>Height</pFeature><pFeature>ReverseX</pFeature>
    <pFeature>ExposureTime</pFeature><pFeature>Gain</pFeature><pFeature>BalanceRatio</pFeature>
  </Category>

  <Integer Name="Width">
    <pIsLocked>AcquiringRegister</pIsLocked><pValue>WidthRegister</pValue><Min>2</Min><pMax>WidthLeft</pMax>
  </Integer>
  <Integer Name="Height">
    <pIsLocked>AcquiringRegister</pIsLocked><pValue>HeightRegister</pValue><Min>2</Min><pMax>HeightLeft</pMax>
  </Integer>
  <Integer Name="OffsetX"><pValue>OffsetXRegister</pValue><Min>0</Min><pMax>OffsetXLeft</pMax><Inc>2</Inc></Integer>
  <Integer Name="OffsetY"><pValue>OffsetYRegister</pValue><Min>0</Min><pMax>OffsetYLeft</pMax><Inc>2</Inc></Integer>
  <IntSwissKnife Name="WidthLeft">
    <pVariable Name="ALL">SensorWidthRegister</pVariable><pVariable Name="USED">OffsetXRegister</pVariable>
    <Formula>ALL - USED</Formula>
  </IntSwissKnife>
  <IntSwissKnife Name="HeightLeft">
    <pVariable Name="ALL">SensorHeightRegister</pVariable><pVariable Name="USED">OffsetYRegister</pVariable>
    <Formula>ALL - USED</Formula>
  </IntSwissKnife>
  <IntSwissKnife Name="OffsetXLeft">
    <pVariable Name="ALL">SensorWidthRegister</pVariable><pVariable Name="USED">WidthRegister</pVariable>
    <Formula>ALL - USED</Formula>
  </IntSwissKnife>
  <IntSwissKnife Name="OffsetYLeft">
    <pVariable Name="ALL">SensorHeightRegister</pVariable><pVariable Name="USED">HeightRegister</pVariable>
    <Formula>ALL - USED</Formula>
  </IntSwissKnife>
  <Boolean Name="ReverseX"><pValue>ReverseXRegister</pValue></Boolean>
  <Enumeration Name="PixelFormat">
    <pIsLocked>AcquiringRegister</pIsLocked>
    <EnumEntry Name="Mono8"><Value>0x01080001</Value></EnumEntry>
    <EnumEntry Name="Mono12"><Value>0x01100005</Value></EnumEntry>
    <EnumEntry Name="RGB8"><Value>0x02180014</Value></EnumEntry>
    <EnumEntry Name="BayerRG8"><Value>0x01080009</Value></EnumEntry>
    <EnumEntry Name="BayerRG12p"><Value>0x010C0059</Value></EnumEntry>
    <EnumEntry Name="YUV422_8"><Value>0x02100032</Value></EnumEntry>
    <pValue>PixelFormatRegister</pValue>
  </Enumeration>

  <Float Name="ExposureTime"><pValue>ExposureTimeRegister</pValue><Min>10</Min><Max>10000000</Max></Float>
  <Float Name="Gain"><pValue>GainRegister</pValue><Min>0</Min><Max>24</Max></Float>
  <Enumeration Name="BalanceRatioSelector">
    <EnumEntry Name="Red"><Value>0</Value></EnumEntry>
    <EnumEntry Name="Blue"><Value>1</Value></EnumEntry>
    <pValue>BalanceRatioIndex</pValue><pSelected>BalanceRatio</pSelected>
  </Enumeration>
  <Integer Name="BalanceRatioIndex"><Value>0</Value></Integer>
  <Integer Name="BalanceRatio">
    <pIndex>BalanceRatioIndex</pIndex>
    <pValueIndexed Index="1">BlueRatioRegister</pValueIndexed><pValueDefault>RedRatioRegister</pValueDefault>
  </Integer>

  <Enumeration Name="AcquisitionMode">
    <EnumEntry Name="Continuous"><Value>0</Value></EnumEntry>
    <EnumEntry Name="SingleFrame"><Value>1</Value></EnumEntry>
    <Value>1</Value>
  </Enumeration>
  <Command Name="AcquisitionStart"><pValue>AcquiringRegister</pValue><CommandValue>1</CommandValue></Command>
  <Command Name="AcquisitionStop"><pValue>AcquiringRegister</pValue><CommandValue>0</CommandValue></Command>

  <Enumeration Name="TriggerSelector">
    <pIsImplemented>HasTriggerRegister</pIsImplemented>
    <EnumEntry Name="FrameStart"><Value>0</Value></EnumEntry>
    <Value>0</Value>
  </Enumeration>
  <Enumeration Name="TriggerMode">
    <pIsImplemented>HasTriggerRegister</pIsImplemented>
    <EnumEntry Name="Off"><Value>0</Value></EnumEntry>
    <EnumEntry Name="On"><Value>1</Value></EnumEntry>
    <pValue>TriggerModeRegister</pValue>
  </Enumeration>
  <Enumeration Name="TriggerSource">
    <pIsImplemented>HasTriggerRegister</pIsImplemented>
    <EnumEntry Name="Software"><Value>0</Value></EnumEntry>
    <EnumEntry Name="Line0"><Value>1</Value></EnumEntry>
    <pValue>TriggerSourceRegister</pValue>
  </Enumeration>
  <Command Name="TriggerSoftware">
    <pIsImplemented>HasTriggerRegister</pIsImplemented>
    <pValue>TriggerSoftwareRegister</pValue><CommandValue>1</CommandValue>
  </Command>

  <Command Name="TimestampLatch">
    <pIsImplemented>HasClockRegister</pIsImplemented>
    <pValue>TimestampLatchRegister</pValue><CommandValue>1</CommandValue>
  </Command>
  <Integer Name="TimestampLatchValue">
    <pIsImplemented>HasClockRegister</pIsImplemented><pValue>TimestampLatchValueRegister</pValue>
  </Integer>

  <!-- registers -->
  <Port Name="Device"/>
</RegisterDescription>
