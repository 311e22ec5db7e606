# Turns a line of `script --json` into the line that print.c prints for that sample.
def bits: . as $set
    | ["branch", "call", "return", "conditional", "syscall", "async", "interrupt", "tx_abort",
       "trace_begin", "trace_end", "in_tx", "vmentry", "vmexit", "interrupts_off",
       "interrupts_toggled"]
    | [to_entries[] | select(.value | IN($set[])) | pow(2; .key)] | add // 0;

[.comm, .pid // -1, .tid // -1, .cpu // -1, .time // "0.000000000"]
+ if .type == "error" then ["error", .code, .ip] else
    [.event, (.flags | bits), .ip, "\(.sym)+\(.symoff // 0)", "\(.dso)+\(.dsoff // "0x0")",
     "\(.file):\(.line // 0)", (select(.type == "branch").addr // "0x0"), .period, "\(.instructions // 0)/\(.cycles // 0)",
     .callchain[]?.ip, (.brstack[]? | "\(.from)>\(.to)"), (select(.type == "ptwrite") | .payload)]
end | join(" ")
