# Readies a manual page's Markdown for lowdown. The title goes, since roff has a header of its own,
# and a table of two columns becomes a list of definitions, which fits any width of terminal.

/^```/ { in_code = !in_code }
in_code { print; next }
/^# / { next }
/^## / { print toupper($0); next }

/^\|/ {
    row = $0
    gsub(/\\\|/, "\001", row)
    if (split(row, cells, / *\| */) == 4) {
        if (++rows > 2) {
            gsub(/\001/, "|", cells[2])
            gsub(/\001/, "|", cells[3])
            printf "%s\n: %s\n\n", cells[2], cells[3]
        }
        next
    }
}

{ rows = 0; print }
