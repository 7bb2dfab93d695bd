// Teaches a language model to answer as in a file of chats.

#pragma once
