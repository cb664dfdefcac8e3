import { notify, notifyFailure } from "./notifications";

async function write(text: string): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page served over plain HTTP from another host has no clipboard object.
  const supply = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", supply);
  if (!copied) throw new Error("The browser refused access to the clipboard.");
}

export async function copy(what: string, text: string | Promise<string>): Promise<void> {
  try {
    await write(await text);
    notify(`Copied ${what}`);
  } catch (error) {
    notifyFailure(`Could not copy ${what}`, error as Error);
  }
}
