#include "output/tracepoint/message.h"

#include <errno.h>
#include <sys/socket.h>

#define DATA_LIMIT (16 << 20)

struct header {
    uint64_t kind, number, size;
};

static bool transfer(int socket, char *data, size_t size, bool sending)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = sending ? send(socket, data + done, size - done, MSG_NOSIGNAL)
                                : recv(socket, data + done, size - done, 0);

        if (count > 0)
            done += (size_t)count;
        else if (!count || errno != EINTR)
            return false;
    }
    return true;
}

bool message_send(int socket, enum message_kind kind, uint64_t number, struct bytes data)
{
    struct text whole = {0};

    text_append(&whole, &(struct header){kind, number, data.size}, sizeof(struct header));
    if (data.size)
        text_append(&whole, data.data, data.size);

    bool sent = transfer(socket, whole.data, whole.size, true);

    text_free(&whole);
    return sent;
}

bool message_receive(int socket, struct message *message)
{
    struct header header;

    if (!transfer(socket, (char *)&header, sizeof(header), false) || header.size > DATA_LIMIT)
        return false;
    message->kind = header.kind;
    message->number = header.number;
    message->data.size = 0;
    text_reserve(&message->data, header.size + 1)[header.size] = '\0';
    message->data.size = header.size;
    return transfer(socket, message->data.data, header.size, false);
}
