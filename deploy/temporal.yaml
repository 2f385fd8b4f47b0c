# Temporal's dynamic configuration.
frontend.enableServerVersionCheck:
  - value: false
# The default allows 10 lists of workflows a second.
frontend.namespaceRPS.visibility:
  - value: 100
# No timer or retry fires sooner than this; the default is a second.
history.timerProcessorMaxTimeShift:
  - value: 100ms
