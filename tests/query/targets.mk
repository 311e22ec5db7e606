# libipt is the witness for the query decoder. Only this test links it.
PACKAGES += libipt-dev
$(BUILD)/tests/unit/query_lockstep_test: LDLIBS += -lipt
