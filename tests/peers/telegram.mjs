// Starts the Telegram emulator and prints its address. A user of it then asks the bot for a refund,
// presses the first button of the answer, and prints what the bot says to that.
import { once } from "node:events";
import { createServer } from "node:net";
import TelegramServer from "telegram-test-api";

// The emulator takes the port 0 for none, so a free one is found for it.
const probe = createServer().listen(0, "127.0.0.1");
await once(probe, "listening");
const { port } = probe.address();
await once(probe.close(), "close");

const server = new TelegramServer({ host: "127.0.0.1", port });
await server.start();
console.log(`http://127.0.0.1:${port}`);

const user = server.getClient("7:the-bots-token", { timeout: 120_000 });
const nextMessage = async () => (await user.getUpdates()).result[0].message;
await user.sendMessage(user.makeMessage("Refund A-1"));
const [[yes]] = (await nextMessage()).reply_markup.inline_keyboard;
await user.sendCallback(user.makeCallbackQuery(yes.callback_data));
console.log((await nextMessage()).text);
await server.stop();
