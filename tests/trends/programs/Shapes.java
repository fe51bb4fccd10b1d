import java.util.ArrayList;

public class Shapes {
    static final ArrayList<byte[]> kept = new ArrayList<>();
    static final byte[][] recent = new byte[4000][];

    public static void main(String[] arguments) throws InterruptedException {
        long start = System.currentTimeMillis();
        for (int tick = 0; tick < 20 * Integer.parseInt(arguments[1]); tick++) {
            for (int i = 0; i < 1000; i++)
                recent[(tick * 1000 + i) % recent.length] = new byte[1008];
            for (int i = 0; arguments[0].equals("leak") && i < 200; i++)
                kept.add(new byte[1008]);
            Thread.sleep(Math.max(0, start + 50L * (tick + 1) - System.currentTimeMillis()));
        }
    }
}
