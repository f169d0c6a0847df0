add_dtensor_library(DTensorCAPI DTensor.cpp LINK DTensorDriver)
