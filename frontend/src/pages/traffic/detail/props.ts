import type { MessageDetail } from "../../../api/types";
import type { TrafficView } from "../view";

export interface DetailProps {
  view: TrafficView;
  message: MessageDetail;
}
