import { notifications } from "@mantine/notifications";

export function notify(message: string): void {
  notifications.show({ message, color: "teal", autoClose: 2000, withBorder: true });
}

export function notifyFailure(title: string, error: Error): void {
  notifications.show({ title, message: error.message, color: "red", autoClose: 12_000, withBorder: true });
}
